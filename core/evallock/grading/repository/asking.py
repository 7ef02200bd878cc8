"""Finding what a repository's build would download, by letting it try with no network."""

import io
import json
import os
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from msgspec import structs

from evallock.grading.builds.workspace import Version, Workspace
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import profiles_for
from evallock.grading.repository.suite import Suite
from evallock.grading.repository.versions import Versions, tools_for
from evallock.host.machine import Machine
from evallock.host.processes import Finished
from evallock.project.outside import readable_for
from evallock.project.schema import Case
from evallock.repositories.addresses import is_remote, local_path
from evallock.repositories.asked import Asked, Want
from evallock.repositories.dependencies import FOLDER
from evallock.repositories.roles import is_build_file, is_within
from evallock.repositories.staging import StagedTree
from evallock.repositories.wants import cmake_want, wrap_wants
from evallock.text import decode

# Meson says which subproject it enters, but not which one it may not download.
_STAND_IN = {
    "meson.build": b"project('absent')\nerror('not fetched')\n",
    "CMakeLists.txt": b"message(FATAL_ERROR absent)\n",
}
_ENTERED = re.compile(r"Executing subproject (?:\S*:)?(\S+)")
# The downloads in CMake's trace before the first project(), where supply.cmake cannot see them.
_EARLY = '/"cmd":"project"/Iq; /^{"args":\\["DOWNLOAD"/p'
_LARGEST_WRAP = 1 << 20


def asked_for(machine: Machine, bundle: CaseBundle, stop: Event) -> Asked:
    """With the reference fix and the hidden tests, and as a model gets it."""
    with tools_for(machine, stop, bundle) as tools:
        versions, case = Versions(bundle, tools.scratch), bundle.case
        profile = profiles_for(bundle, tools.compiler)[0]
        fixed = versions.patched(versions.hidden, versions.reference or {}).tree
        asked: list[Asked] = []
        for tree in [fixed, *[versions.public] * _loses_build_lines(versions.public, fixed)]:
            wraps = _unpinned_wraps(case, tree)
            stand_ins = {
                f"{wants[0].dependency.into}/{name}": content
                for wants in wraps.values()
                for name, content in _STAND_IN.items()
            }
            space = Workspace(tools, case, profile, Version(tree.with_files(stand_ins)))
            found = _try_to_build(space, wraps)
            if found.complaint is not None and not found.wants and _is_cmake(case):
                early = _early_wants(Workspace(tools, case, profile, Version(tree)))
                found = Asked(tuple(early), found.complaint)
            asked.append(found)
        wants = dict.fromkeys(want for each in asked for want in each.wants)
        return Asked(tuple(wants), asked[0].complaint)


def _loses_build_lines(before: StagedTree, after: StagedTree) -> bool:
    """Only then can the older tree want something that the newer one does not."""
    paths = (x for x in after.changed_from(before) if is_build_file(x) or x.endswith(".wrap"))
    sides = ([(tree.read(x) or b"").split() for tree in (before, after)] for x in paths)
    return any(set(old).difference(new) for old, new in sides)


def _try_to_build(space: Workspace, wraps: dict[str, list[Want]]) -> Asked:
    notes, printed, complaint = space.writable / "wants", "", None
    notes.mkdir()
    for done in _steps_taken(space, {"EVALLOCK_WANTS": str(notes)}):
        printed += done.stdout
        if not done.ok:
            complaint = (done.stderr.strip() or done.stdout)[-2000:]
            break
    wants = [want for name in _ENTERED.findall(printed) for want in wraps.get(name, ())]
    calls = (space.text(file).split(";") for file in sorted(notes.glob("*")))
    wants += filter(None, (_outside_want(space, words) for words in calls))
    return Asked(tuple(wants), complaint)


def _early_wants(space: Workspace) -> Iterator[Want]:
    trace = space.writable / "trace.json"
    tracing = "--trace-expand", "--trace-format=json-v1", f"--trace-redirect={trace}"
    next(_steps_taken(space, {}, *tracing))
    for line in space.run(["sed", "-n", _EARLY, str(trace)]).stdout.splitlines():
        with suppress(ValueError, KeyError):
            if want := _outside_want(space, [*map(str, json.loads(line)["args"])], is_early=True):
                yield want


def _steps_taken(space: Workspace, variables: dict[str, str], *more: str) -> Iterator[Finished]:
    """Those that would configure it, with nothing taken from the cache."""
    folder = space.build if _is_cmake(space.case) else space.tree
    folder.mkdir(parents=True, exist_ok=True)
    space.driver.is_configuring = not space.case.build_commands
    for step in Suite(space, lambda path: False).build.steps:
        yield space.plain(space.run([*step, *more], folder, variables))


def _is_cmake(case: Case) -> bool:
    return not case.meson and not case.build_commands


def _outside_want(space: Workspace, words: list[str], *, is_early: bool = False) -> Want | None:
    """None for what the build has at hand."""
    want, place = cmake_want(words)
    url = want.dependency.url
    if not is_remote(url):
        path = os.path.normpath(local_path(url))
        is_folder = want.revision is None and os.path.isdir(path) and path.startswith("/usr/")
        if not url or is_folder or is_within(path, [str(space.home), *readable_for(space.case)]):
            return None
    into = Path(os.path.normpath(space.build / place))
    is_built = into.is_relative_to(space.build) and not is_early
    if is_built or into in (space.tree, space.top) or not into.is_relative_to(space.tree):
        return want
    dependency = structs.replace(want.dependency, into=into.relative_to(space.tree).as_posix())
    return structs.replace(want, dependency=dependency)


def _unpinned_wraps(case: Case, tree: StagedTree) -> dict[str, list[Want]]:
    """By name. As for Meson, the top project's wrap comes before a subproject's."""
    top = posixpath.normpath(f"{case.meson.folder if case.meson else '.'}/x")[:-1]
    paths = [x for x in tree.files() if x.endswith(".wrap") and x.startswith((top, FOLDER))]
    paths.sort(key=lambda path: (path.startswith(FOLDER), path.count("/")))
    if not paths or not (case.meson or case.build_commands):
        return {}
    subprojects = posixpath.dirname(paths[0])
    texts = [(path, tree.read(path) or b"") for path in paths]
    for each in (each for each in case.dependencies if each.wrap and each.filename):
        texts += _wraps_in(tree.read(f"{subprojects}/packagecache/{each.filename}") or b"")
    wraps: dict[str, list[Want]] = {}
    for path, text in texts:
        name = posixpath.basename(path).removesuffix(".wrap")
        wraps[name] = wraps.get(name) or wrap_wants(name, decode(text), subprojects)
    pinned = {each.url for each in case.dependencies}
    return {
        name: wants
        for name, wants in wraps.items()
        if any(want.dependency.url not in pinned for want in wants)
        and not any(is_within(path, [wants[0].dependency.into]) for path in tree.entries)
    }


def _wraps_in(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """Meson will say what is wrong with an archive that cannot be read."""
    with suppress(tarfile.TarError, zipfile.BadZipFile, OSError, EOFError):
        if archive.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
                for name in (name for name in zipped.namelist() if name.endswith(".wrap")):
                    yield name, zipped.open(name).read(_LARGEST_WRAP)
            return
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in (x for x in tar if x.isfile() and x.name.endswith(".wrap")):
                if file := tar.extractfile(member):
                    yield member.name, file.read(_LARGEST_WRAP)
