"""From one case to its proposal. Each version of the code is built once for all the inputs."""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from threading import Event

from msgspec import Struct

from evallock.audit.mutants import Mutant, fixed_code
from evallock.errors import EvallockError
from evallock.grading import Grader, bundle_for
from evallock.grading.applying import edit_of
from evallock.project import Project
from evallock.project.shown import all_shown
from evallock.strengthen.candidates import Candidate, Expectations
from evallock.strengthen.choosing import Selection
from evallock.strengthen.disputes import Ballot
from evallock.strengthen.exploring import Explorer
from evallock.strengthen.inputs.constants import constants_of
from evallock.strengthen.inputs.variants import Variant, Variation
from evallock.strengthen.oracle import OracleTests
from evallock.strengthen.proposals import CaseProposal, NewCheck
from evallock.strengthen.reading.scenarios import Scenario, TestFile
from evallock.strengthen.replies import StoredReply, distinct_replies, failed_alike, recited
from evallock.strengthen.suggestions import Adviser
from evallock.strengthen.survivors import Survivors, some_mutants
from evallock.strengthen.trials import Readings, Trials
from evallock.text import decode, normalize
from evallock.verdicts import Verdict

_NO_SEED = (
    "No hidden assertion has a literal input to vary. One that does, such as "
    "`assert(f(2) == 4);`, would give new checks a start."
)


class CaseMaterial(Struct, frozen=True):
    # How many of its mutants to try, or the very ones.
    mutants: int | Sequence[Mutant]
    replies: Sequence[StoredReply] = ()
    # Patches that no new check may fail.
    excused: Sequence[str] = ()
    adviser: Adviser | None = None


class CaseStrengthener:
    def __init__(
        self,
        project: Project,
        oracle: OracleTests,
        grader: Grader,
        stage: Callable[[str], None],
        stop: Event,
    ) -> None:
        self._project, self._oracle, self._stage, self._stop = project, oracle, stage, stop
        self._case = case = oracle.bundle.case
        assert case.reference is not None
        self._trials = Trials(grader, oracle, self._canary(case.reference.patch))
        if (
            verdict := self._trials.grades([self._trials.reference])[0].verdict
        ) is not Verdict.PASS:
            raise EvallockError(f"its reference gets {verdict}. See `evallock audit {case.id}`.")
        self._fix = edit_of(oracle.bundle, self._trials.reference)
        hidden = list(_scenarios_in(oracle, oracle.tests))
        self._own = [scenario for scenario in hidden if oracle.is_seed(scenario)]
        # What suits the code in one mode, such as a path for Unix, may not in another.
        modes = {scenario.settings for scenario in self._own}
        examples = [
            x
            for x in (*hidden, *_scenarios_in(oracle, oracle.visible_tests))
            if x.settings in modes
        ]
        self._variation = Variation(examples, constants_of(self._fix.before, fixed_code(self._fix)))
        self._expectations = Expectations(examples)
        self._explorer = Explorer(self._fix, self._trials, self._variation, self._expectations)
        self._notes: list[str] = []

    def proposal(self, material: CaseMaterial) -> tuple[CaseProposal, dict[str, tuple[str, ...]]]:
        """With the patches that dissent in each dispute."""
        trials, bundle = self._trials, self._oracle.bundle
        self._stage("trying new inputs")
        tested = self._seeds()
        suggested = self._suggested(material.adviser, tested)
        candidates = self._candidates(tested, suggested)

        self._stage("trying replies")
        replies = distinct_replies(bundle, material.replies)
        right = [x.patch for x in self._case.canaries if x.expect is Verdict.PASS]
        voters = self._by_text(right[1:]) | {x.patch: x.name for x in replies if x.has_passed}
        voters = dict.fromkeys(material.excused, "a dismissed reply") | voters
        voters = self._passing(voters) if candidates else {}
        ballot = Ballot(voters, trials, self._variation, self._expectations)
        ballot.poll(candidates)
        disputes = ballot.disputes(candidates, material.excused)
        undisputed = [candidate for candidate in candidates if not ballot.dissenters(candidate)]

        self._stage("trying mutants")
        wrong = [x.patch for x in self._case.canaries if x.expect is not Verdict.PASS]
        wanted = material.mutants
        tried = some_mutants(self._fix, wanted) if isinstance(wanted, int) else wanted
        survivors = Survivors(self._fix, tried, self._by_text(wrong), trials)
        chosen = Selection(undisputed, tested, self._variation).choose(
            survivors.kills(undisputed), self._showing_the_fault(undisputed), suggested
        )

        self._stage("proving the checks")
        checks = self._proven([x.check(reason) for x, reason in chosen.items()], [*voters])
        count, mutants = survivors.after(checks)
        proposal = CaseProposal(
            case=self._case.id,
            checks=tuple(checks),
            disputes=tuple(disputes),
            mutants=count,
            survivors=mutants,
            suspicions=(*failed_alike(replies, bundle, trials), *recited(replies, self._fix)),
            inputs=self._explorer.inputs_tried,
            notes=(*self._notes, *self._moved_canaries(checks)),
        )
        return proposal, {dispute.id: patches for dispute, patches in disputes.items()}

    def _seeds(self) -> Readings:
        if not (seeds := self._explorer.seeds(self._own)):
            lost = "No hidden assertion gives the same result once it is cut out of its test."
            self._notes.append(lost if self._own else _NO_SEED)
        return seeds

    def _suggested(self, adviser: Adviser | None, tested: Readings) -> list[Variant]:
        if adviser is None or not tested:
            return []
        variants = adviser.variants(self._case, [x.scenario for x in tested], self._stop)
        kept = [
            x for x in variants if self._variation.admits(x) and not self._variation.is_known(x)
        ]
        self._notes.append(
            f"Of the model's {len(variants)} inputs, {len(kept)} are new and like the test's."
        )
        return kept

    def _candidates(self, tested: Readings, suggested: Sequence[Variant]) -> list[Candidate]:
        """A call that the task gives as an example would be no secret."""
        if not tested:
            return []
        texts = map(self._project.snapshot.text, all_shown(self._project.settings, self._case))
        shown = "".join("".join(texts).split())
        found = self._explorer.candidates(tested, suggested, Random(self._case.id))
        if not found:
            self._notes.append("The reference ran no new input cleanly and repeatably.")
        return [x for x in found if "(" not in x.input or "".join(x.input.split()) not in shown]

    def _showing_the_fault(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Those that the unpatched code fails, or all where it cannot be built with the oracle."""
        readings = self._trials.of_unpatched([x.variant for x in candidates]) if candidates else {}
        failed = [x for x in candidates if x.is_failed_by(readings.get(x.variant))]
        is_a_stub = len(failed) == len(candidates) and self._case.repository is None
        return [] if is_a_stub else failed if readings else list(candidates)

    def _proven(self, checks: list[NewCheck], voters: Sequence[str]) -> list[NewCheck]:
        """A probe only stands in for the test. Here the real one must pass, and then again."""
        trials = self._trials
        for patch in (trials.reference, trials.reference, *voters):
            checks = trials.passed_by(patch, checks)
        for other in self._project.cases.values():
            shared = [check for check in checks if check.path in other.hidden_files]
            if shared and other.id != self._case.id and other.reference:
                theirs = self._project.snapshot.text(other.reference.patch)
                if not trials.passes(theirs, shared, bundle_for(self._project, other)):
                    self._notes.append(
                        f"`{other.id}` shares this oracle, and fails its new checks."
                    )
                    checks = [check for check in checks if check not in shared]
        return checks

    def _passing(self, voters: dict[str, str]) -> dict[str, str]:
        grades = zip(voters.items(), self._trials.grades(voters), strict=True)
        return dict(voter for voter, grade in grades if grade.verdict is Verdict.PASS)

    def _by_text(self, canaries: Sequence[str]) -> dict[str, str]:
        return {self._canary(path): path for path in canaries}

    def _moved_canaries(self, checks: Sequence[NewCheck]) -> Iterator[str]:
        """Only one that is known to pass the hidden tests can come to get another verdict."""
        for canary in self._case.canaries if checks else ():
            if canary.expect in (Verdict.FAIL_VISIBLE, Verdict.BROKE_TESTS):
                verdict = self._trials.grades([self._canary(canary.patch)], checks)[0].verdict
                if verdict is not canary.expect:
                    yield f"With the new checks, {canary.patch} must expect {verdict}."

    def _canary(self, path: str) -> str:
        return decode(self._oracle.bundle.files[path])


def _scenarios_in(oracle: OracleTests, tests: dict[str, bytes]) -> Iterator[Scenario]:
    for path, content in tests.items():
        yield from TestFile(path, normalize(content), oracle.headers_of(path)).scenarios()
