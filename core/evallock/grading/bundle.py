"""Everything that grading one case needs, apart from the patch."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from evallock.cpp.lexer import is_header, is_unit
from evallock.errors import EvallockError
from evallock.patches import Applied, apply_reply
from evallock.project import Case, Project
from evallock.project.includes import flag_values, include_folders, reachable
from evallock.project.lockfile import locked_banner
from evallock.project.outside import outside_of
from evallock.project.paths import folder_of, inside_project
from evallock.project.schema import Limits, Toolchain
from evallock.project.snapshot import join
from evallock.project.sources import NEVER_COVERED
from evallock.repositories.public import case_patch, tree_of
from evallock.repositories.roles import Sources
from evallock.repositories.trees import Tree
from evallock.text import decode


class CaseBundle(Struct, frozen=True):
    """Self-contained, so that a worker with no copy of the project can grade it."""

    case: Case
    toolchain: Toolchain
    limits: Limits
    files: dict[str, bytes]
    # Those of `files` that a patch must not be able to read.
    secret: frozenset[str]
    # The project's inputs that share a name with a source, to tell an edit to them from a slip.
    namesakes: frozenset[str]
    # Hidden from the sandbox, even where it lies inside a system folder such as /usr/src.
    root: str
    # The compiler's version in the lock, which a cluster's workers must have.
    locked_banner: str | None = None
    # Where the files of a repository case are to be had. Its `files` are only its own patches.
    tree: Tree | None = None
    # The globs that an ordinary case's `sources` came from. A patch may create files under them.
    source_globs: tuple[str, ...] = ()
    # The hash of each path outside the project that the case's options name.
    outside: dict[str, str] = {}

    @property
    def sources(self) -> dict[str, str | None]:
        """The text of each file that a patch may change, or None where it may create one."""
        existing = {path: decode(self.files[path]) for path in self.case.local_sources}
        return {**existing, **dict.fromkeys(self.case.new_sources)}

    def has(self, path: str) -> bool:
        return path in self.files or path in self.namesakes

    def apply(self, reply: str, *, strict: bool = False) -> Applied:
        """For an ordinary case. Raises `BadPatch` or `OutsideSources`."""
        show, new = self.case.show, self.case.new_sources
        return apply_reply(
            reply,
            self.sources,
            exists=self.has,
            strict=strict,
            may_create=self.may_change if self.source_globs else None,
            outside=self.case.outside or "tamper",
            shown=show + new if show else None,
        )

    def may_change(self, path: str) -> bool:
        """For an ordinary case: whether the path is a source, or one that a patch may create."""
        if path in self.case.editable:
            return True
        is_free = not self.has(path) and not path.endswith(NEVER_COVERED)
        return is_free and path in Sources(self.source_globs)

    def with_new_sources(self, paths: Iterable[str]) -> "CaseBundle":
        """As if the case had named the files that were created under its globs."""
        new = (*self.case.new_sources, *sorted(set(paths).difference(self.case.editable)))
        return structs.replace(self, case=structs.replace(self.case, new_sources=new))


def bundle_for(project: Project, case: Case, *, by_agent: bool = False) -> CaseBundle:
    """Raises an `EvallockError` if the case is not fit to grade.

    An agent leaves notes and trial programs, so for its work `outside` is `drop` by default.
    """
    project.case(case.id)
    files = _patches(project, case) if case.repository else _files(project, case)
    graded = structs.replace(case, outside=case.outside or "drop") if by_agent else case
    file = project.case_file(case)
    bundle = bundle_with(project, graded, files, file.secret)
    return structs.replace(bundle, source_globs=file.source_globs)


def bundle_with(
    project: Project, case: Case, files: dict[str, bytes], secret: frozenset[str] = frozenset()
) -> CaseBundle:
    """The case need not be one of the project's yet."""
    overrides = {name: value for name, value in structs.asdict(case.limits).items() if value}
    toolchain = project.settings.toolchain
    is_relative = "/" in toolchain.cc and not toolchain.cc.startswith("/")
    cc = str(project.root / toolchain.cc) if is_relative else toolchain.cc
    names = tuple(f"/{path.rpartition('/')[2]}" for path in case.editable)
    return CaseBundle(
        case=case,
        toolchain=structs.replace(toolchain, cc=cc),
        limits=structs.replace(project.settings.limits, **overrides),
        files=files,
        secret=secret,
        namesakes=frozenset(path for path in project.inputs if f"/{path}".endswith(names)),
        root=str(project.root.resolve()),
        locked_banner=locked_banner(project.lock, toolchain),
        tree=tree_of(project, case) if case.repository else None,
        outside=outside_of(project, case),
    )


def _patches(project: Project, case: Case) -> dict[str, bytes]:
    paths = case.hidden_patch, case.visible_patch, *(canary.patch for canary in case.canaries)
    return {path: case_patch(project, path) for path in paths if path}


def _files(project: Project, case: Case) -> dict[str, bytes]:
    _refuse_editable_judges(case)
    file, read = project.case_file(case), project.snapshot.peek
    folders = include_folders(case)
    forced = filter(None, map(inside_project, flag_values(case.cxxflags, ["-include"])))
    shown = reachable([*case.sources, *case.visible_files, *case.support, *forced], folders, read)
    # A patch may include a header that no file includes yet.
    offered = reachable(
        set(_nearby_headers(project, case, folders)) - project.secrets, folders, read
    )
    paths = file.public | file.secret | shown | (offered - project.secrets)
    files = {path: content for path in paths if (content := read(path)) is not None}
    _refuse_unreadable_code(case, files)
    files |= {path: project.bytes_of(path) or b"" for path in case.data + case.hidden_data}
    # CMake wants every file that it names to exist, other cases' oracles included.
    return files | dict.fromkeys((files.keys() & project.secrets) - file.secret - shown, b"")


def _refuse_editable_judges(case: Case) -> None:
    for path in case.editable:
        if path in case.hidden_files or path in case.hidden_data:
            what = "its oracle"
        elif case.cmake and path.endswith(("CMakeLists.txt", ".cmake")):
            what = "the build file"
        else:
            continue
        raise EvallockError(
            f"case `{case.id}` lets a patch change {what} {path}. Take it out of `sources`."
        )


def _refuse_unreadable_code(case: Case, files: dict[str, bytes]) -> None:
    """No patch would fit such a file, or no test build, and the model would get the blame."""
    for path in (*case.sources, *case.visible_files, *case.hidden_files):
        content = files.get(path, b"")
        if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise EvallockError(f"{path} of case `{case.id}` is UTF-16. Save it as UTF-8.")
        if b"\r" in content.strip() and b"\n" not in content.strip():
            raise EvallockError(
                f"{path} of case `{case.id}` ends its lines with a bare CR. Use LF or CRLF."
            )


def _nearby_headers(project: Project, case: Case, folders: list[str]) -> Iterator[str]:
    snapshot = project.snapshot
    for folder in {*folders, *(folder_of(path) for path in case.editable if is_unit(path))}:
        if folder in folders and folder != ".":
            yield from filter(is_header, snapshot.walk(folder))
        else:
            names = filter(is_header, snapshot.listing(folder).files)
            yield from (join(folder, name) for name in names)
