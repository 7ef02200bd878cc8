"""Scanning a text, a file or a project, without doing any comparison twice."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from evallock.leaks.comparing import Leak, compare, one_for_each_place, parts_of, run_by
from evallock.leaks.memory import recall, remember
from evallock.leaks.survey import MOST_SUSPECTS, Oracle, Survey, Work, survey_of
from evallock.leaks.words import Page, grams, pack, unpack
from evallock.project import Case, Project, Snapshot
from evallock.project.shown import all_shown
from evallock.text import encode, sha256

_FEWEST_CASES_CACHED = 12


class _StoredLeaks(Struct):
    key: str
    leaks: dict[str, list[Leak]]


def find_leaks(project: Project, text: str, case: Case | None = None) -> list[Leak]:
    """Oracle code in any text, such as a prompt or feedback for `case`, or for any case."""
    survey = survey_of(project)
    page = Page(text)
    suspects = survey.oracles_of(case) if case else survey.suspects(grams(page.words), common=True)
    leaks: list[Leak] = []
    for oracle in suspects:
        owner = project.cases[oracle.case]
        excused = [Page(project.snapshot.text(overlap.path)) for overlap in owner.allow_overlap]
        public = run_by(project.snapshot, owner) + excused
        leaks += compare(project.snapshot, page, owner, oracle.path, public, related=True)
    return one_for_each_place(leaks)


def leaks_in_file(project: Project, path: str) -> list[Leak]:
    """After the first call for a project, this costs the same however many cases it has."""
    survey = survey_of(project)
    return _Scan(project.snapshot, survey, Work()).leaks(path) if path in survey.viewers else []


def leaks_in_project(project: Project) -> dict[str, list[Leak]]:
    """By path, for the files that have any."""
    if len(project.cases) < _FEWEST_CASES_CACHED:
        return _Scan(project.snapshot, Survey(project), Work()).everything()
    key = _content_key(project)
    outcome = recall(project.root, "outcome", _StoredLeaks)
    if outcome is None or outcome.key != key:
        earlier = recall(project.root, "work", Work) or Work()
        survey = Survey(project)
        scan = _Scan(project.snapshot, survey, earlier)
        outcome = _StoredLeaks(key, scan.everything())
        remember(project.root, "work", Work(scan.work.grams | survey.index.grams, scan.work.leaks))
        remember(project.root, "outcome", outcome)
    return outcome.leaks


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
    def __init__(self, snapshot: Snapshot, survey: Survey, earlier: Work) -> None:
        self.work = Work()
        self._snapshot = snapshot
        self._survey = survey
        self._earlier = earlier
        self._cases = survey.project.cases

    def everything(self) -> dict[str, list[Leak]]:
        return {path: leaks for path in self._survey.viewers if (leaks := self.leaks(path))}

    def leaks(self, path: str) -> list[Leak]:
        viewers = self._survey.viewers[path]
        if not viewers or self._snapshot.digest(path) is None:
            return []
        tests = viewers[0].visible_files
        subject = _key([path in tests, *map(self._snapshot.digest, (path, *tests))])
        suspects = self._suspects(path, subject)
        key = _key([subject, *(self._identity(*suspect) for suspect in suspects.items())])
        leaks = self._earlier.leaks.get(key)
        if leaks is None:
            leaks = one_for_each_place(self._compare_all(path, suspects))
        self.work.leaks[key] = leaks
        return leaks

    def _suspects(self, path: str, subject: str) -> dict[Oracle, bool]:
        """Each oracle to compare with, and whether the file is shown for that oracle's case."""
        packed = self._earlier.grams.get(subject)
        self.work.grams[subject] = packed = (
            pack(grams(self._page(path).words)) if packed is None else packed
        )
        viewers = self._survey.viewers[path]
        is_shared = len(viewers) > MOST_SUSPECTS
        found = self._survey.suspects(unpack(packed), common=is_shared)
        suspects = {x: self._shows(self._cases[x.case], path) for x in found}
        if not is_shared:
            suspects |= {x: True for case in viewers for x in self._survey.oracles_of(case)}
        return {
            oracle: related
            for oracle, related in suspects.items()
            # A case that shows its very oracle gets one finding, in the case file.
            if oracle.path != path
            and all(allowed.path != path for allowed in self._cases[oracle.case].allow_overlap)
        }

    def _shows(self, case: Case, path: str) -> bool:
        return path in all_shown(self._survey.project.settings, case)

    def _identity(self, oracle: Oracle, related: bool) -> object:
        case = self._cases[oracle.case]
        digests = map(self._snapshot.digest, (oracle.path, *case.visible_files))
        return *oracle, related, oracle.path in case.hidden_data, *digests

    def _page(self, path: str) -> Page:
        case = self._survey.viewers[path][0]
        is_test = path in case.visible_files
        return Page(
            parts_of(self._snapshot, case, path).shown if is_test else self._snapshot.text(path)
        )

    def _compare_all(self, path: str, suspects: dict[Oracle, bool]) -> Iterator[Leak]:
        page = self._page(path)
        for oracle, related in suspects.items() if page.words else ():
            case = self._cases[oracle.case]
            public = run_by(self._snapshot, case)
            if not related:
                public += run_by(self._snapshot, self._survey.viewers[path][0])
            yield from compare(self._snapshot, page, case, oracle.path, public, related=related)
