"""The symbols that an object file defines for others. Starting `nm` would cost more than this."""

import struct

_SYMBOL_TABLE, _LOCAL, _UNDEFINED = 2, 0, 0


def defined_symbols(elf: bytes) -> set[str]:
    order, is_64_bit = "<" if elf[5] == 1 else ">", elf[4] == 2
    header = struct.Struct(order + ("40xQ10xHH" if is_64_bit else "32xI10xHH"))
    section = struct.Struct(order + ("4xI16xQQI" if is_64_bit else "4xI8xIII"))
    symbol = struct.Struct(order + ("IBxH16x" if is_64_bit else "I8xBxH"))

    table, entry_size, count = header.unpack_from(elf)
    # A count too large for the header is kept as the size of the first section.
    count = count or section.unpack_from(elf, table)[2]
    sections = [section.unpack_from(elf, table + index * entry_size) for index in range(count)]
    names = set()
    for kind, offset, size, strings in sections:
        if kind != _SYMBOL_TABLE:
            continue
        for name, info, home in symbol.iter_unpack(elf[offset : offset + size]):
            if info >> 4 != _LOCAL and home != _UNDEFINED:
                start = sections[strings][1] + name
                names.add(elf[start : elf.index(0, start)].decode(errors="replace"))
    return names
