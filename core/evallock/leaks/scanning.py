"""Scanning a text, a file or a project, without doing any comparison twice."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from msgspec import Struct

from evallock.leaks.case_code import CaseCode
from evallock.leaks.comparing import Leak, compare, one_for_each_place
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
    project: Project,
    text: str,
    case: Case | None = None,
    index: LeakIndex | None = None,
    public: Iterable[str] = (),
) -> list[Leak]:
    """Oracle code in any text, such as a prompt or feedback for `case`, or for any case.

    What the texts in `public` have is no leak. Nor is the reference fix, since feedback quotes the
    model's own code, which may be the same.
    """
    index, shown = index or LeakIndex(project), ShownText(text)
    oracles = index.oracles_of(case) if case else index.candidates(grams(shown.words), common=True)
    leaks: list[Leak] = []
    known = list(map(ShownText, public))
    for oracle in filterfalse(index.is_fix, oracles):
        owner = project.cases[oracle.case]
        excused = [
            ShownText(project.snapshot.text(overlap.path)) for overlap in owner.allow_overlap
        ]
        code = CaseCode(project.snapshot, owner, project.case_file(owner))
        leaks += compare(shown, code, oracle.path, known + excused, related=True)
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
        self._codes: dict[str, CaseCode] = {}

    def everything(self) -> dict[str, list[Leak]]:
        return {path: leaks for path in self._index.viewers if (leaks := self.leaks(path))}

    def leaks(self, path: str) -> list[Leak]:
        viewers = self._index.viewers.get(path)
        if not viewers or self._snapshot.digest(path) is None:
            return []
        own = self._code(viewers[0].id)
        subject = _key([self._snapshot.digest(path), path in own.tests and own.digest])
        candidates = self._candidates(path, subject)
        others = ((*x, related, self._code(x.case).digest) for x, related in candidates.items())
        key = _key([path, subject, own.digest, *others])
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
            and (related or not self._index.is_fix(oracle))
            and all(allowed.path != path for allowed in self._cases[oracle.case].allow_overlap)
        }

    def _shows(self, case: Case, path: str) -> bool:
        return path in all_shown(self._index.project.settings, case)

    def _code(self, case_id: str) -> CaseCode:
        if case_id not in self._codes:
            case = self._cases[case_id]
            file = self._index.project.case_file(case)
            self._codes[case_id] = CaseCode(self._snapshot, case, file)
        return self._codes[case_id]

    def _shown_text(self, path: str) -> ShownText:
        own = self._code(self._index.viewers[path][0].id)
        is_test = path in own.tests
        return ShownText(own.parts_of_test(path).shown if is_test else self._snapshot.text(path))

    def _compare_all(self, path: str, candidates: dict[Oracle, bool]) -> Iterator[Leak]:
        shown, own = self._shown_text(path), self._code(self._index.viewers[path][0].id)
        for oracle, related in candidates.items() if shown.words else ():
            public = () if related else own.run_by_tests
            code, is_test = self._code(oracle.case), path in own.tests
            yield from compare(shown, code, oracle.path, public, related=related, is_test=is_test)
