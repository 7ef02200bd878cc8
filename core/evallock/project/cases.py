"""Reading one file of the golden set, and finding every file that its case depends on."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from evallock.cpp.lexer import is_header, is_unit
from evallock.project.document import Document, near_miss, unknown_keys
from evallock.project.findings import Finding
from evallock.project.includes import forced_includes, include_folders, reachable
from evallock.project.named_parts import part_problem
from evallock.project.paths import folder_of, inside_project
from evallock.project.positions import KeyPath
from evallock.project.repository_cases import check_keys_of_kind
from evallock.project.schema import Case
from evallock.project.shared_tests import shown_bytes
from evallock.project.snapshot import Snapshot, Unreadable, join
from evallock.project.sources import names_many, with_plain_sources

PUBLIC_KEYS = ("prompt", "sources", "visible", "support", "data", "visible_patch")
SECRET_KEYS = ("hidden", "hidden_data", "hidden_patch")
FOLDER_KEYS = ("include_dirs",)
PATH_KEYS = (*PUBLIC_KEYS, *SECRET_KEYS, "new_sources", "show", *FOLDER_KEYS)
# In a repository case, these name files of the repository.
_REPOSITORY_KEYS = ("sources", "cmake", "show")
# Keys that other tools' golden data is unlikely to have.
_TELLING_KEYS = ("canaries", "cxxflags", "hidden_patch", "hidden_data", "new_sources")
_FLAGS_OF_BOTH_TESTS = {
    ("-fsanitize", "-fno-sanitize"): "Use `sanitizers`.",
    ("-include", "-imacros"): "Put it in `cxxflags`, or #include the file in the oracle.",
}
_NESTED_PATH_KEYS = {"canaries": "patch", "allow_overlap": "path", "cmake": "folder"}


class CaseFile(Struct, frozen=True):
    """`case` is None for JSON that is no case, or is too broken to read as one."""

    path: str
    case: Case | None = None
    problems: tuple[Finding, ...] = ()
    # The files that can move this case's verdicts. No model may see the secret ones.
    public: frozenset[str] = frozenset()
    secret: frozenset[str] = frozenset()
    # An ordinary `case` lists the files that these cover. A patch may create further ones.
    source_globs: tuple[str, ...] = ()


def read_case_file(snapshot: Snapshot, path: str) -> CaseFile:
    document = Document(snapshot, path, "bad-case")
    value = document.parse_json()
    case = document.convert(value, Case) if _is_case(document, value) else None
    if case is not None:
        document.report_repeated_keys("error")
        _check_keys(document, value, case)
        case = _with_checked_paths(document, snapshot, value, case)
    if case is None:
        return CaseFile(path, None, tuple(document.problems))
    check_keys_of_kind(document, case)
    if case.repository is not None:
        public = frozenset(filter(None, [case.prompt, case.visible_patch]))
        secret = frozenset([*case.hidden_files, *(canary.patch for canary in case.canaries)])
        return CaseFile(path, case, tuple(document.problems), public - secret, secret)
    case, globs = with_plain_sources(document, snapshot, case)
    _check_roles(document, case)
    _check_hidden_flags(document, case)
    return CaseFile(path, case, tuple(document.problems), *_dependencies(snapshot, case), globs)


def named_paths(value: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Each path of the project that the JSON of a case names, with its place there."""
    for key, member in value.items():
        if key in _REPOSITORY_KEYS and value.get("repository"):
            continue
        inner = _NESTED_PATH_KEYS.get(key)
        if inner is None and key not in PATH_KEYS:
            continue
        for index, item in enumerate(member if isinstance(member, list) else [member]):
            where: KeyPath = (key, index) if isinstance(member, list) else (key,)
            if inner is not None and isinstance(item, dict):
                where, item = (*where, inner), item.get(inner)
            if isinstance(item, str):
                yield where, item


def cmake_files(snapshot: Snapshot, folder: str) -> list[str]:
    """What a CMake build may read. Only running it could tell exactly, and a check may not."""
    return [
        path
        for path in snapshot.walk(folder)
        if path.endswith(("CMakeLists.txt", ".cmake", ".in")) or is_unit(path) or is_header(path)
    ]


def _is_case(document: Document, value: Any) -> bool:
    """The golden folder may hold other tools' JSON. One that only lacks `sources` is an error."""
    if not isinstance(value, dict) or "sources" in value:
        return isinstance(value, dict)
    others = [key for key in value if key not in Case.__struct_fields__]
    code = {key for key, member in value.items() if _names_code(member)}
    is_ours = "hidden" in code or not value.keys().isdisjoint(_TELLING_KEYS)
    typo = near_miss("sources", others)
    if typo and ("hidden" in value or (typo in code and "prompt" in value)):
        document.report_misspelt((typo,), "sources")
    elif is_ours or (len(code) > 1 and {"id", "prompt"} <= value.keys()):
        advice = "If this is no case, add the file to `exclude` under [lock]."
        if stand_in := next((key for key in others if key in code), None):
            advice = f"Did you mean `sources` for `{stand_in}`? {advice}"
        message = "this looks like a case, but it has no `sources`"
        document.report((stand_in,) if stand_in else (), message, advice, key=True)
    return False


def _names_code(member: Any) -> bool:
    paths = member if isinstance(member, list) else [member]
    return any(isinstance(x, str) and (is_unit(x) or is_header(x) or "/*" in x[-8:]) for x in paths)


def _check_keys(document: Document, value: dict[str, Any], case: Case) -> None:
    for where, known in unknown_keys(value, case):
        key = str(where[-1])
        if key.startswith(("x-", "$")):
            continue
        # A team's own keys are welcome, so `date` must not be taken for a misspelt `data`.
        if meant := near_miss(key, known, likeness=0.8):
            document.report_misspelt(where, meant)
        else:
            advice = f"If it is for your own tools, call it `x-{key}`."
            document.report(where, f"unknown key `{key}`", advice, key=True, severity="warning")


def _with_checked_paths(
    document: Document, snapshot: Snapshot, value: dict[str, Any], case: Case
) -> Case | None:
    respelt = escapes = False
    for where, written in named_paths(value):
        path = inside_project(written)
        if path is None:
            escapes = True
            document.report(where, f"{written} leaves the project", "Use a path below its root.")
            continue
        if problem := _path_problem(snapshot, str(where[0]), path):
            document.report(where, problem, "Paths use `/` and start at the project's root.")
        if path != written:
            respelt = True
            _assign(value, where, path)
    if escapes:
        return None
    return document.convert(value, Case) if respelt else case


def _assign(value: Any, where: KeyPath, path: str) -> None:
    for step in where[:-1]:
        value = value[step]
    value[where[-1]] = path


def _path_problem(snapshot: Snapshot, key: str, path: str) -> str | None:
    if key in FOLDER_KEYS:
        return None if any(snapshot.listing(path)) else f"the folder {path} is missing or empty"
    if key == "show" or (key == "sources" and names_many(snapshot, path)):
        return None
    if key == "new_sources" and "*" in path:
        return f"{path} is a glob, so it belongs in `sources`"
    if key == "allow_overlap" and snapshot.part(path):
        return None
    if key == "prompt" and (found := part_problem(snapshot, path, is_prompt=True)):
        return found.message
    try:
        read = snapshot.read if key == "prompt" else snapshot.file
        exists = read(join(path, "CMakeLists.txt") if key == "cmake" else path) is not None
    except Unreadable as error:
        return str(error)
    if key == "new_sources":
        return f"{path} exists, so it belongs in `sources`" if exists else None
    if key == "cmake" and not exists:
        return f"{path} has no CMakeLists.txt"
    return None if exists else f"the file {path} does not exist"


def _check_roles(document: Document, case: Case) -> None:
    if not case.editable:
        document.report(("sources",), "a patch could change no file", "List at least one.")
    # A misspelt `hidden` has been reported already.
    if not case.hidden_files and all(problem.severity != "error" for problem in document.problems):
        document.report(("hidden",), "the case has no oracle", "List its files under `hidden`.")
    for path in set(case.editable).intersection(case.visible_files + case.support + case.data):
        message = f"{path} is part of a test, so a patch must not change it"
        document.report(("sources",), message, "Take it out of `sources`.")
    if case.cmake and not case.cmake.hidden:
        document.report(("cmake",), "`cmake.hidden` is missing", "Name the oracle's target.")
    if case.cmake and bool(case.cmake.visible) != bool(case.visible_files):
        message = "`visible` and `cmake.visible` go together"
        document.report(("cmake",), message, "Give both the files and the target, or neither.")


def _check_hidden_flags(document: Document, case: Case) -> None:
    for index, flag in enumerate(case.hidden_cxxflags):
        for starts, advice in _FLAGS_OF_BOTH_TESTS.items():
            if flag.startswith(starts):
                message = f"{flag} cannot be given to the oracle alone"
                document.report(("hidden_cxxflags", index), message, advice)


def _dependencies(snapshot: Snapshot, case: Case) -> tuple[frozenset[str], frozenset[str]]:
    folders = include_folders(case)
    built: list[str] = []
    if case.cmake is not None:
        built = cmake_files(snapshot, case.cmake.folder)
        folders += sorted({folder_of(path) for path in built if is_header(path)})
    shared = (*case.sources, *case.support, *forced_includes(case, folders, snapshot.peek))
    public = reachable(shared + case.visible_files, folders, partial(shown_bytes, snapshot, case))
    # The sources are built with the oracle's flags too.
    in_oracle = case.hidden_files + shared * bool(case.hidden_cxxflags)
    folders += include_folders(case, for_oracle=True) if case.hidden_cxxflags else ()
    secret = reachable(in_oracle, folders, snapshot.peek) - public
    secret.update(case.hidden_files, case.hidden_data, (canary.patch for canary in case.canaries))
    public.update([case.prompt], case.data, built)
    return frozenset(public - secret), frozenset(secret)
