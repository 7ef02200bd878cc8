"""Scanning a text, a file or a project, without doing any comparison twice."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from evallock.leaks.comparing import Leak, compare, one_for_each_place, parts_of, run_by
from evallock.leaks.index import FEWEST_CASES_CACHED, MOST_CANDIDATES, LeakIndex, Oracle
from evallock.leaks.words import ShownText, grams, pack, unpack
from evallock.project import Case, Project, Snapshot
from evallock.project.result_cache import recall, remember
from evallock.project.shown import all_shown
from evallock.text import encode, sha256


class _ProjectLeaks(Struct):
    key: str
    leaks: dict[str, list[Leak]]


class _FileResults(Struct):
    """What one scan learned that the next can use, by the hashes of what it was made from."""

    grams: dict[str, bytes] = {}
    leaks: dict[str, list[Leak]] = {}


def find_leaks(
    project: Project, text: str, case: Case | None = None, index: LeakIndex | None = None
) -> list[Leak]:
    """Oracle code in any text, such as a prompt or feedback for `case`, or for any case."""
    index, shown = index or LeakIndex(project), ShownText(text)
    oracles = index.oracles_of(case) if case else index.candidates(grams(shown.words), common=True)
    leaks: list[Leak] = []
    for oracle in oracles:
        owner = project.cases[oracle.case]
        excused = [
            ShownText(project.snapshot.text(overlap.path)) for overlap in owner.allow_overlap
        ]
        public = run_by(project.snapshot, owner) + excused
        leaks += compare(project.snapshot, shown, owner, oracle.path, public, related=True)
    return one_for_each_place(leaks)


def leaks_in_file(project: Project, path: str, index: LeakIndex | None = None) -> list[Leak]:
    """With an index that was used before, this costs the same however many cases there are."""
    return _Scan(project.snapshot, index or LeakIndex(project), _FileResults()).leaks(path)


def leaks_in_project(project: Project, index: LeakIndex | None = None) -> dict[str, list[Leak]]:
    """By path, for the files that have any."""
    index = index or LeakIndex(project)
    if len(project.cases) < FEWEST_CASES_CACHED:
        return _Scan(project.snapshot, index, _FileResults()).everything()
    key = _content_key(project)
    stored = recall(project.root, "leaks", _ProjectLeaks)
    if stored is None or stored.key != key:
        earlier = recall(project.root, "file-leaks", _FileResults) or _FileResults()
        scan = _Scan(project.snapshot, index, earlier)
        stored = _ProjectLeaks(key, scan.everything())
        remember(project.root, "file-leaks", scan.results)
        remember(project.root, "leaks", stored)
    return stored.leaks


def _content_key(project: Project) -> str:
    paths = project.settings.paths
    files = {paths.template, paths.system, *project.inputs}
    if project.settings.lock.exclude:
        files = files.union(*(file.public | file.secret for file in project.case_files.values()))
    digests = (f"{path}\0{project.snapshot.digest(path)}" for path in sorted(files))
    return _key([paths.template, paths.system, *project.case_files, *digests])


def _key(parts: Iterable[object]) -> str:
    return sha256(encode("\0".join(map(str, parts))))[:32]


class _Scan:
    def __init__(self, snapshot: Snapshot, index: LeakIndex, earlier: _FileResults) -> None:
        self.results = _FileResults()
        self._snapshot = snapshot
        self._index = index
        self._earlier = earlier
        self._cases = index.project.cases

    def everything(self) -> dict[str, list[Leak]]:
        return {path: leaks for path in self._index.viewers if (leaks := self.leaks(path))}

    def leaks(self, path: str) -> list[Leak]:
        viewers = self._index.viewers.get(path)
        if not viewers or self._snapshot.digest(path) is None:
            return []
        tests = viewers[0].visible_files
        subject = _key([path in tests, *map(self._snapshot.digest, (path, *tests))])
        candidates = self._candidates(path, subject)
        key = _key([subject, *(self._identity(*candidate) for candidate in candidates.items())])
        leaks = self._earlier.leaks.get(key)
        if leaks is None:
            leaks = one_for_each_place(self._compare_all(path, candidates))
        self.results.leaks[key] = leaks
        return leaks

    def _candidates(self, path: str, subject: str) -> dict[Oracle, bool]:
        """Each oracle to compare with, and whether the file is shown for that oracle's case."""
        packed = self._earlier.grams.get(subject)
        self.results.grams[subject] = packed = (
            pack(grams(self._shown_text(path).words)) if packed is None else packed
        )
        viewers = self._index.viewers[path]
        is_shared = len(viewers) > MOST_CANDIDATES
        found = self._index.candidates(unpack(packed), common=is_shared)
        candidates = {x: self._shows(self._cases[x.case], path) for x in found}
        if not is_shared:
            candidates |= {x: True for case in viewers for x in self._index.oracles_of(case)}
        return {
            oracle: related
            for oracle, related in candidates.items()
            # A case that shows its very oracle gets one finding, in the case file.
            if oracle.path != path
            and all(allowed.path != path for allowed in self._cases[oracle.case].allow_overlap)
        }

    def _shows(self, case: Case, path: str) -> bool:
        return path in all_shown(self._index.project.settings, case)

    def _identity(self, oracle: Oracle, related: bool) -> object:
        case = self._cases[oracle.case]
        digests = map(self._snapshot.digest, (oracle.path, *case.visible_files))
        return *oracle, related, oracle.path in case.hidden_data, *digests

    def _shown_text(self, path: str) -> ShownText:
        case = self._index.viewers[path][0]
        is_test = path in case.visible_files
        return ShownText(
            parts_of(self._snapshot, case, path).shown if is_test else self._snapshot.text(path)
        )

    def _compare_all(self, path: str, candidates: dict[Oracle, bool]) -> Iterator[Leak]:
        shown = self._shown_text(path)
        for oracle, related in candidates.items() if shown.words else ():
            case = self._cases[oracle.case]
            public = run_by(self._snapshot, case)
            if not related:
                public += run_by(self._snapshot, self._index.viewers[path][0])
            yield from compare(self._snapshot, shown, case, oracle.path, public, related=related)
