"""A repository's alterations, each tried on the tests that reach it, likeliest to fail first."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from threading import Event

from evallock.grading.alterations import Alterations, SwitchResults
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import profiles_for
from evallock.grading.repository.control import Control
from evallock.grading.repository.versions import Versions, tools_for
from evallock.grading.switching.kept_suite import KeptSuite
from evallock.grading.switching.switchboard import MOST_BUILDS, Switchboard, choice, numbers_of
from evallock.grading.tools import Progress, side_by_side
from evallock.host.machine import Machine

# A workspace is shown to be unspoilt after this many alterations, and none is opened for fewer.
_BETWEEN_CONTROLS = 24
# Starting a runner costs as much as several quick tests.
_FIRST_ROUND_SECONDS, _FIRST_ROUND_TESTS = 0.1, 4


def switch_in_repository(
    machine: Machine, bundle: CaseBundle, alterations: Alterations, stop: Event, progress: Progress
) -> SwitchResults:
    board, case = Switchboard(alterations), bundle.case
    names = case.fail_to_pass + case.pass_to_pass
    with tools_for(machine, stop, bundle) as tools:
        versions = Versions(bundle, tools.scratch)
        profile, *other_profiles = profiles_for(bundle, tools.compiler)
        control = Control(tools, case, profile, versions, versions.hidden)
        for _ in range(MOST_BUILDS):
            suite = KeptSuite(control, board)
            events = None if suite.errors else suite.events(names)
            if not board.give_up_on(suite.errors):
                break
        if events is None or suite.errors:
            return SwitchResults()
        trials = _SwitchTrials(control, board, suite, events, progress)
        count = min(machine.share, 1 + len(trials.pending) // _BETWEEN_CONTROLS)
        side_by_side(partial(trials.work, None if n else suite) for n in range(count))
        # A grade would go on to further sanitizers, or would run the build's generators again.
        results = control.expectation.results
        further = (x for x in names if other_profiles or results[x].has_threads)
        doubtful = [*suite.events_of_generators(), *(x for name in further for x in events[name])]
        return board.results(trials.passes, trials.reachers.keys(), numbers_of("site", doubtful))


class _SwitchTrials:
    def __init__(
        self,
        control: Control,
        board: Switchboard,
        suite: KeptSuite,
        events: dict[str, list[str]],
        progress: Progress,
    ) -> None:
        self._control, self._board, self._progress = control, board, progress
        self._sites, self._seconds = (
            board.switched,
            {name: control.expectation.results[name].seconds for name in events},
        )
        self._steps = max(numbers_of("steps", (x for y in events.values() for x in y)), default=0)
        self._leaning = [x for x in events if suite.is_ordered or suite.leans_on_others(x)]
        self.reachers: dict[int, list[str]] = {}
        for name, own in events.items():
            for site in numbers_of("site", own):
                self.reachers.setdefault(site, []).append(name)
        self.passes = {x: True for x, site in self._sites.items() if site not in self.reachers}
        self.pending = deque(index for index in self._sites if index not in self.passes)
        self._kills: defaultdict[object, Counter[str]] = defaultdict(Counter)

    def work(self, suite: KeptSuite | None) -> None:
        """Until none is left, or a new workspace is no cure for a spoilt one."""
        is_new = True
        while self.pending:
            suite = suite or KeptSuite(self._control, self._board)
            killers = {index: self._killer(suite, index) for index in self._taken()}
            # A mutant may leave files behind that make the next one fail.
            names = sorted({name for name in killers.values() if name})
            if not names or suite.first_failing(names, choice(None)) is None:
                self.passes |= {index: name is None for index, name in killers.items()}
                is_new = False
            elif is_new:
                return
            else:
                suite, is_new = None, True

    def _taken(self) -> Iterator[int]:
        with suppress(IndexError):
            for _ in range(_BETWEEN_CONTROLS):
                yield self.pending.popleft()
                self._progress(
                    "Trying mutants", len(self._sites) - len(self.pending), len(self._sites)
                )

    def _killer(self, suite: KeptSuite, index: int) -> str | None:
        number = self._sites[index]
        site = self._board.sites[number]
        kills = [self._kills[near] for near in (site, (site.path, site.around), None)]
        names = list(dict.fromkeys([*self.reachers[number], *self._leaning]))
        names.sort(key=lambda name: (*(-each[name] for each in kills), self._seconds[name]))
        quick = (x for x in names[1:_FIRST_ROUND_TESTS] if self._seconds[x] < _FIRST_ROUND_SECONDS)
        first = names if suite.is_ordered else [names[0], *quick]
        for some in filter(None, (first, [name for name in names if name not in first])):
            if killer := suite.first_failing(some, choice(index, self._steps)):
                for each in kills:
                    each[killer] += 1
                return killer
        return None
