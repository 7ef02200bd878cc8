"""The symbols that an object file shares with others. Starting `nm` would cost more than this."""

import struct
from typing import NamedTuple

_SYMBOL_TABLE, _LOCAL, _GLOBAL, _UNDEFINED, _FUNCTION = 2, 0, 1, 0, 2


class Symbol(NamedTuple):
    is_defined: bool
    # The linker keeps one such definition of many, and none if there is an ordinary one.
    is_inline: bool
    is_data: bool


def defined_symbols(symbols: dict[str, Symbol]) -> set[str]:
    return {name for name, symbol in symbols.items() if symbol.is_defined}


def read_symbols(elf: bytes) -> dict[str, Symbol]:
    order, is_64_bit = "<" if elf[5] == 1 else ">", elf[4] == 2
    header = struct.Struct(order + ("40xQ10xHH" if is_64_bit else "32xI10xHH"))
    section = struct.Struct(order + ("4xI16xQQI" if is_64_bit else "4xI8xIII"))
    symbol = struct.Struct(order + ("IBxH16x" if is_64_bit else "I8xBxH"))

    table, entry_size, count = header.unpack_from(elf)
    # A count too large for the header is kept as the size of the first section.
    count = count or section.unpack_from(elf, table)[2]
    sections = [section.unpack_from(elf, table + index * entry_size) for index in range(count)]
    names = {}
    for kind, offset, size, strings in sections:
        if kind != _SYMBOL_TABLE:
            continue
        for name, info, home in symbol.iter_unpack(elf[offset : offset + size]):
            if info >> 4 != _LOCAL:
                start = sections[strings][1] + name
                names[elf[start : elf.index(0, start)].decode(errors="replace")] = Symbol(
                    home != _UNDEFINED, info >> 4 != _GLOBAL, info & 15 != _FUNCTION
                )
    return names
