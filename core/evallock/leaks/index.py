"""Choosing the few oracles that a text is worth comparing with."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from evallock.leaks.case_code import is_fix, statements_of
from evallock.leaks.words import grams, pack, unpack
from evallock.project import Case, Project
from evallock.project.result_cache import recall, remember
from evallock.project.shown import shown_files, shown_for_every_case

# No text is compared with more oracles than this from beyond its own cases.
MOST_CANDIDATES = 8
# A smaller project is scanned faster than its results are stored.
FEWEST_CASES_CACHED = 12
# A run of words in this many oracles is their common form, and points to none of them.
_WIDESPREAD = 4


class Oracle(NamedTuple):
    case: str
    path: str


class _Grams(NamedTuple):
    # Each oracle's content, the runs of words in each content, and the oracles with each run.
    keys: dict[Oracle, str]
    packed: dict[str, bytes]
    oracles: dict[int, list[Oracle]]


class LeakIndex:
    """Who sees which file, and what the oracles hold. It serves until a case or an oracle changes.

    An `earlier` index saves reading the oracles that are the same.
    """

    def __init__(self, project: Project, earlier: "LeakIndex | None" = None) -> None:
        self.project = project
        self._grams: _Grams | None = earlier._grams if earlier else None
        self._is_built = False

    @cached_property
    def viewers(self) -> dict[str, list[Case]]:
        viewers = defaultdict(list)
        for case in self.project.cases.values():
            for path in set(shown_files(case)):
                viewers[path].append(case)
        everyone = list(self.project.cases.values())
        return dict(viewers) | dict.fromkeys(shown_for_every_case(self.project.settings), everyone)

    @cached_property
    def listed_oracles(self) -> set[str]:
        cases = self.project.cases.values()
        return {path for case in cases for path in case.hidden_files + case.hidden_data}

    def oracles_of(self, case: Case) -> list[Oracle]:
        """Its hidden files, and its reference fix."""
        included = self.project.case_file(case).secret - {x.patch for x in case.canaries}
        # A header that only this oracle includes may well be another case's source.
        paths = {path for path in included if path not in self.viewers}
        paths.update(case.hidden_files, case.hidden_data)
        paths.update([case.reference.patch] if case.reference else ())
        return [Oracle(case.id, path) for path in sorted(paths)]

    def is_fix(self, oracle: Oracle) -> bool:
        return is_fix(self.project.cases[oracle.case], oracle.path)

    def candidates(self, hashes: Iterable[int], *, common: bool) -> list[Oracle]:
        """The oracles that share most with a text. With `common`, a form that many share counts."""
        votes: Counter[Oracle] = Counter()
        sharers = self._built().oracles
        for gram in sorted(sharers.keys() & hashes):
            oracles = sharers[gram]
            if common or len(oracles) < _WIDESPREAD:
                votes.update(dict.fromkeys(oracles, _WIDESPREAD // len(oracles)))
        enough = 2 if common else 2 * _WIDESPREAD
        # One case's fix may well be code of another case, so only a text for all can leak it.
        ranked = (oracle for oracle, count in votes.most_common() if count >= enough)
        return list(islice((x for x in ranked if common or not self.is_fix(x)), MOST_CANDIDATES))

    def _built(self) -> _Grams:
        if self._grams is None or not self._is_built:
            self._grams, self._is_built = self._build(self._grams), True
        return self._grams

    def _build(self, earlier: _Grams | None) -> _Grams:
        project = self.project
        keys = {
            oracle: f"{_kind(case, oracle.path)} {project.snapshot.digest(oracle.path)}"
            for case in project.cases.values()
            for oracle in self.oracles_of(case)
        }
        if earlier and earlier.keys == keys:
            return earlier
        known = (
            earlier.packed if earlier else recall(project.root, "oracles", dict[str, bytes]) or {}
        )
        built = _Grams(keys, {}, {})
        for oracle, key in keys.items():
            packed = built.packed.get(key, known.get(key))
            if packed is None:
                statements = statements_of(
                    project.snapshot, project.cases[oracle.case], oracle.path
                )
                packed = pack({gram for x in statements for gram in grams(x.words, step=2)})
            built.packed[key] = packed
            for gram in unpack(packed):
                if len(sharers := built.oracles.setdefault(gram, [])) < _WIDESPREAD:
                    sharers.append(oracle)
        if built.packed != known and len(project.cases) >= FEWEST_CASES_CACHED:
            remember(project.root, "oracles", built.packed)
        return built


def _kind(case: Case, path: str) -> tuple[bool, ...]:
    """What decides how a secret file is read."""
    return path in case.hidden_data, path == case.hidden_patch, is_fix(case, path)
