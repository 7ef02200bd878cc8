"""Which project files a piece of C++ reaches through #include."""

from collections.abc import Callable, Iterable, Sequence

from evallock.cpp.lexer import Include, includes, is_unit
from evallock.project.paths import folder_of, inside_project
from evallock.project.schema import Case

Reader = Callable[[str], bytes | None]
INCLUDE_FLAGS = ("-I", "-iquote", "-isystem", "-idirafter")


def flag_values(flags: Sequence[str], names: Sequence[str]) -> list[str]:
    """The values of options such as -I, whether joined to the option or following it."""
    return [
        flag.removeprefix(name) or following
        for flag, following in zip(flags, [*flags[1:], ""], strict=False)
        for name in names
        if flag.startswith(name)
    ]


def defined_by(flags: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """The name and value of each -D."""
    pairs = (value.partition("=") for value in flag_values(flags, ["-D"]))
    return tuple((name, value if given else "1") for name, given, value in pairs)


def include_folders(case: Case, *, for_oracle: bool = False) -> list[str]:
    folders = [folder_of(path) for path in case.editable + case.support if not is_unit(path)]
    folders += case.include_dirs
    if flags := case.cxxflags + case.hidden_cxxflags * for_oracle:
        folders += filter(None, map(inside_project, flag_values(flags, INCLUDE_FLAGS)))
    return list(dict.fromkeys(folders))


def forced_includes(case: Case, folders: Sequence[str], read: Reader) -> list[str]:
    """The project's files that `cxxflags` puts in front of every source."""
    names = flag_values(case.cxxflags, ("-include", "-imacros"))
    paths = (resolve(Include(name, quoted=True), ".", folders, read) for name in names)
    return [path for path in paths if path is not None]


def resolve(include: Include, includer: str, folders: Sequence[str], read: Reader) -> str | None:
    for folder in (folder_of(includer), *folders) if include.quoted else folders:
        path = None if include.name[:1] == "/" else inside_project(f"{folder}/{include.name}")
        if path is not None and read(path) is not None:
            return path
    return None


def reachable(start: Iterable[str], folders: Sequence[str], read: Reader) -> set[str]:
    """The starting files and all that they may include, at any depth."""
    found = set(start)
    pending = list(found)
    while pending:
        includer = pending.pop()
        for include in includes(read(includer) or b""):
            path = resolve(include, includer, folders, read)
            if path is not None and path not in found:
                found.add(path)
                pending.append(path)
    return found
