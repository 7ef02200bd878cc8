"""Choosing the few oracles that a text is worth comparing with."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from evallock.leaks.comparing import Leak, statements_of
from evallock.leaks.memory import recall
from evallock.leaks.words import grams, pack, unpack
from evallock.project import Case, Project
from evallock.project.shown import shown_files, shown_for_every_case

# No text is compared with more oracles than this from beyond its own cases.
MOST_SUSPECTS = 8
# A run of words in this many oracles is their common form, and points to none of them.
_WIDESPREAD = 4


class Oracle(NamedTuple):
    case: str
    path: str


class Work(Struct):
    """What one scan learned that the next can use, by the hashes of what it was made from."""

    grams: dict[str, bytes] = {}
    leaks: dict[str, list[Leak]] = {}


class _Index(NamedTuple):
    # Each oracle's content, the runs of words in each content, and the oracles with each run.
    keys: dict[Oracle, str]
    grams: dict[str, bytes]
    oracles: dict[int, list[Oracle]]


class Survey:
    """Who sees which file, and an index of the oracles. It only chooses what to compare."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.viewers: defaultdict[str, list[Case]] = defaultdict(list)
        for case in project.cases.values():
            for path in set(shown_files(case)):
                self.viewers[path].append(case)
        for path in shown_for_every_case(project.settings):
            self.viewers[path] = list(project.cases.values())

    @cached_property
    def listed_oracles(self) -> set[str]:
        cases = self.project.cases.values()
        return {path for case in cases for path in case.hidden_files + case.hidden_data}

    def oracles_of(self, case: Case) -> list[Oracle]:
        included = self.project.case_file(case).secret - {x.patch for x in case.canaries}
        # A header that only this oracle includes may well be another case's source.
        paths = {path for path in included if path not in self.viewers}
        return [
            Oracle(case.id, x) for x in sorted(paths.union(case.hidden_files, case.hidden_data))
        ]

    def suspects(self, hashes: Iterable[int], *, common: bool) -> list[Oracle]:
        """The oracles that share most with a text. With `common`, a form that many share counts."""
        votes: Counter[Oracle] = Counter()
        for gram in sorted(self.index.oracles.keys() & hashes):
            oracles = self.index.oracles[gram]
            if common or len(oracles) < _WIDESPREAD:
                votes.update(dict.fromkeys(oracles, _WIDESPREAD // len(oracles)))
        enough = 2 if common else 2 * _WIDESPREAD
        return [oracle for oracle, count in votes.most_common(MOST_SUSPECTS) if count >= enough]

    @cached_property
    def index(self) -> _Index:
        """Most reloads of a project change no oracle, and so keep the last index."""
        project, digest = self.project, self.project.snapshot.digest
        keys = {
            oracle: f"oracle {oracle.path in case.hidden_data} {digest(oracle.path)}"
            for case in project.cases.values()
            for oracle in self.oracles_of(case)
        }
        index = _indexes.get(project.root)
        if index is None or index.keys != keys:
            earlier = index or recall(project.root, "work", Work) or Work()
            index = _indexes[project.root] = _index_of(project, keys, earlier.grams)
        return index


_surveys: dict[Path, Survey] = {}
_indexes: dict[Path, _Index] = {}


def survey_of(project: Project) -> Survey:
    """`Project.with_snapshot` keeps `cases`, so one survey serves each keystroke until a reload."""
    survey = _surveys.get(project.root)
    if survey is None or survey.project.cases is not project.cases:
        survey = _surveys[project.root] = Survey(project)
    return survey


def _index_of(project: Project, keys: dict[Oracle, str], known: dict[str, bytes]) -> _Index:
    index = _Index(keys, {}, {})
    for oracle, key in keys.items():
        packed = index.grams.get(key, known.get(key))
        if packed is None:
            statements = statements_of(project.snapshot, project.cases[oracle.case], oracle.path)
            packed = pack({gram for x in statements for gram in grams(x.words, step=2)})
        index.grams[key] = packed
        for gram in unpack(packed):
            if len(sharers := index.oracles.setdefault(gram, [])) < _WIDESPREAD:
                sharers.append(oracle)
    return index
