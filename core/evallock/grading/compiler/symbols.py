"""The symbols that an object file shares with others. Starting `nm` would cost more than this."""

import struct
from collections.abc import Callable, Iterator

_SYMBOL_TABLE, _LOCAL, _UNDEFINED, _FILE = 2, 0, 0, 4


def defined_symbols(elf: bytes) -> set[str]:
    shared = _entries(elf, lambda info: info >> 4 != _LOCAL)
    return {name for name, _, home in shared if home != _UNDEFINED}


def file_symbols(elf: bytes) -> set[str]:
    """The names of the source files that a program was made of."""
    is_elf = elf.startswith(b"\x7fELF")
    return (
        {name for name, _, _ in _entries(elf, lambda info: info & 15 == _FILE)} if is_elf else set()
    )


def _entries(elf: bytes, is_wanted: Callable[[int], bool]) -> Iterator[tuple[str, int, int]]:
    order, is_64_bit = "<" if elf[5] == 1 else ">", elf[4] == 2
    header = struct.Struct(order + ("40xQ10xHH" if is_64_bit else "32xI10xHH"))
    section = struct.Struct(order + ("4xI16xQQI" if is_64_bit else "4xI8xIII"))
    symbol = struct.Struct(order + ("IBxH16x" if is_64_bit else "I8xBxH"))

    table, entry_size, count = header.unpack_from(elf)
    # A count too large for the header is kept as the size of the first section.
    count = count or section.unpack_from(elf, table)[2]
    sections = [section.unpack_from(elf, table + index * entry_size) for index in range(count)]
    for _, offset, size, strings in (x for x in sections if x[0] == _SYMBOL_TABLE):
        for name, info, home in symbol.iter_unpack(elf[offset : offset + size]):
            if is_wanted(info):
                start = sections[strings][1] + name
                yield elf[start : elf.index(0, start)].decode(errors="replace"), info, home
