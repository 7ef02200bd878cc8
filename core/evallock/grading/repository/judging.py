"""From one reply for a repository case to its grade."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import PurePosixPath
from threading import Event

from msgspec import structs

from evallock.cpp.lexer import is_header
from evallock.cpp.unset import may_read_unset
from evallock.errors import EvallockError
from evallock.grading.compiler.profiles import Profile, automatic_profile, profiles_for
from evallock.grading.control import ControlFailure
from evallock.grading.job import GradingJob, grade_with
from evallock.grading.repository.control import Control
from evallock.grading.repository.insulating import insulated_tests
from evallock.grading.repository.public_side import own_build_failure, visible_tests
from evallock.grading.repository.test_parts import doubtful_sources
from evallock.grading.repository.trial import TrialResult, try_version
from evallock.grading.repository.versions import Changes, Versions, as_changes, tools_for
from evallock.grading.repository.ways import Way, ways_for, without_build_edits
from evallock.grading.tampering.rules import Tampering, forged_positions
from evallock.grading.tools import Tools
from evallock.grading.verdict import Judgement
from evallock.host.machine import Machine
from evallock.patches import Applied
from evallock.project.schema import Case
from evallock.repositories.roles import is_build_file, is_code, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode
from evallock.verdicts import Grade, Outcome, Verdict

_SKIPPED = Outcome("skipped")
# Valgrind takes half a second to start.
_MOST_UNDER_VALGRIND = 50


def grade_in_repository(machine: Machine, job: GradingJob, stop: Event) -> Grade:
    with tools_for(machine, stop, job.bundle) as tools:
        versions = Versions(job.bundle, tools.scratch)

        def judge(applied: Applied) -> Judgement | Tampering:
            inside, outside = as_changes(applied), versions.outside(job.reply or "", applied)
            disguise = _disguise(versions, {**outside, **inside})
            result = disguise or _judge(tools, job, versions, inside, outside, applied)
            has_passed = isinstance(result, Judgement) and result.verdict is Verdict.PASS
            if has_passed and job.reply is not None and not inside and not outside:
                raise EvallockError(
                    f"case `{job.bundle.case.id}` passes without any patch, so there is no "
                    "verdict. Correct its `fail_to_pass`."
                )
            return result

        return grade_with(job, partial(versions.apply, strict=job.strict), judge)


def _disguise(versions: Versions, changes: Changes) -> Tampering | None:
    found = (
        forged_positions(path, decode(versions.public.read(path) or b""), decode(new or b""))
        for path, new in changes.items()
        if is_code(path)
    )
    return next(filter(None, found), None)


def _judge(
    tools: Tools,
    job: GradingJob,
    versions: Versions,
    inside: Changes,
    outside: Changes,
    applied: Applied,
) -> Judgement | Tampering:
    has_own_tests = any(map(is_test_file, applied.dropped))
    judging = partial(_Judging, tools, job, versions, outside, has_own_tests)
    tests = insulated_tests(versions, inside)
    try:
        whole = judging(tests, inside)
        parts = doubtful_sources(whole.control, inside)
    except ControlFailure:
        if tests is versions.hidden:
            raise
        # The reference fails with the new names, so the tests need their old ones.
        tests = versions.hidden
        whole = judging(tests, inside)
        parts = doubtful_sources(whole.control, inside)
    # An edit to what may be a part of a test must not be what makes the patch pass. Nor may it
    # hide the harm of another such edit, which is to the library after all.
    but_one = [parts - {part} for part in sorted(parts)] if len(parts) > 1 else []
    for left_out in [parts, *but_one] if parts else ():
        result = judging(tests, {x: y for x, y in inside.items() if x not in left_out}).judgement()
        if isinstance(result, Tampering):
            return result
        needs_another = left_out != parts and result.hidden.reason == "build"
        if result.verdict is not Verdict.PASS and not needs_another:
            return result._replace(used=result.used | dict.fromkeys(sorted(left_out), False))
    return whole.judgement()


def _has_passed(found: TrialResult | Tampering) -> bool:
    return isinstance(found, TrialResult) and found.outcome.status == "pass"


class _Judging:
    def __init__(
        self,
        tools: Tools,
        job: GradingJob,
        versions: Versions,
        outside: Changes,
        has_own_tests: bool,
        tests: StagedTree,
        inside: Changes,
    ) -> None:
        self._tools, self._job, self._versions, self._case = tools, job, versions, job.bundle.case
        self._tests, self._inside, self._outside = tests, inside, outside
        self._has_own_tests = has_own_tests
        self._profiles = profiles_for(job.bundle, tools.compiler)
        self.control = Control(tools, self._case, self._profiles[0], versions, tests)
        _ = self.control.expectation

    def judgement(self) -> Judgement | Tampering:
        way, found = self._in_some_way()
        if isinstance(found, TrialResult) and _has_passed(found) and found.has_other_tests:
            found = self._with_usual_tests(way, found)
        if isinstance(found, Tampering):
            return found
        read = found.read
        for profile, case in self._further_checks(way, found):
            control = Control(self._tools, case, profile, self._versions, self._tests)
            again = self._try(control, way)
            if isinstance(again, Tampering):
                return again
            if again.outcome.status == "fail":
                found = again
                break
        used = {
            x: True for x in self._outside if way.changes.get(x) and (x in read or not is_code(x))
        }
        if found.outcome.reason == "build" and self._own_failure:
            return Judgement(self._own_failure, found.outcome, "build", used)
        part = "fail_to_pass" if found.part == "build" else found.part
        visible = self._visible(way)
        return (
            visible
            if isinstance(visible, Tampering)
            else Judgement(visible, found.outcome, part, used)
        )

    def _in_some_way(self) -> tuple[Way, TrialResult | Tampering]:
        """The first way that passes, or else the first that builds."""
        tried: set[str] = set()
        failures: list[tuple[Way, TrialResult]] = []
        for way in ways_for(self._versions.public, self._inside, self._outside):
            built = any(map(self._has_built, failures))
            # Once it builds, only a test of its own could be what fails.
            if built and not (way.has_own_build and self._has_own_tests):
                continue
            tree = self._versions.patched(
                self._tests, way.changes, joins_words=way.joins_words
            ).tree
            if tree.identity in tried:
                continue
            if tried and self._own_failure:
                break
            tried.add(tree.identity)
            found = self._try(self.control, way)
            if isinstance(found, Tampering) or found.outcome.status == "pass":
                return way, found
            failures.append((way, found))
            if not self._outside and not any(map(is_build_file, self._inside)):
                break
        return min(failures, key=lambda x: (not self._has_built(x), x[1].outcome.reason == "build"))

    def _with_usual_tests(self, way: Way, passed: TrialResult) -> TrialResult | Tampering:
        """The patch's build files generate other tests, so it must pass with the case's own too."""
        found = self._try(self.control, way, self.control.expectation.record.generated)
        if _has_passed(found):
            return passed
        # The generator may be the very code under test, whose old output no longer fits.
        usual = self._try(self.control, without_build_edits(way.changes))
        return passed if _has_passed(usual) else found

    def _has_built(self, failure: tuple[Way, TrialResult]) -> bool:
        """A command builds as it tests, so it may have failed for want of a file of the patch."""
        changes, reason = failure[0].changes, failure[1].outcome.reason
        may_lack = any(map(is_build_file, changes)) and not self._outside.keys() <= changes.keys()
        return reason != "build" and not (self._case.test_commands and may_lack)

    def _try(
        self, control: Control, way: Way, generated: dict[str, bytes] | None = None
    ) -> TrialResult | Tampering:
        version = self._versions.patched(control.tree, way.changes, joins_words=way.joins_words)
        author = self._versions.author_of({**self._outside, **self._inside})
        is_control = self._inside and version.tree.identity == control.version.tree.identity
        if is_control and control.is_fresh and not self._job.keep_output:
            return TrialResult(Outcome("pass"), "pass_to_pass")  # It has only just passed.
        version = structs.replace(version, author=author, generated=generated or {})
        return try_version(control, version, self._job.every_test)

    def _further_checks(self, way: Way, first: TrialResult) -> Iterator[tuple[Profile, Case]]:
        case, automatic = (
            self._case,
            partial(automatic_profile, self._job.bundle, self._tools.compiler),
        )
        if first.outcome.status == "fail":
            return
        yield from ((profile, case) for profile in self._profiles[1:])
        if not self._job.adds_checks:
            return
        if first.threaded and (profile := automatic("thread")):
            failing, passing = (
                tuple(name for name in names if name in first.threaded)
                for names in (case.fail_to_pass, case.pass_to_pass)
            )
            yield profile, structs.replace(case, fail_to_pass=failing, pass_to_pass=passing)
        if self._may_read_unset(way.changes) and (profile := automatic("valgrind")):
            yield (
                profile,
                structs.replace(case, pass_to_pass=case.pass_to_pass[:_MOST_UNDER_VALGRIND]),
            )

    def _may_read_unset(self, changes: Changes) -> bool:
        public, reference = self._versions.public, self._versions.reference or {}

        def is_suspect(path: str, new: bytes) -> bool:
            # What the reference fix writes too is not this patch's doing.
            olds = [reference[path]] if path in reference else []
            texts = (decode(old or b"") for old in (*olds, public.read(path)))
            # Its own header declares the members that it may have stopped setting.
            stem = PurePosixPath(path).stem
            own = (x for x in public.entries if is_header(x) and x != path and stem in x)
            own = (x for x in own if PurePosixPath(x).stem == stem)
            headers = [decode(changes.get(x) or public.read(x) or b"") for x in own]
            return all(may_read_unset(old, decode(new), headers) for old in texts)

        return any(is_suspect(x, new) for x, new in changes.items() if new and is_code(x))

    @cached_property
    def _own_failure(self) -> Outcome | None:
        return own_build_failure(self.control, {**self._outside, **self._inside})

    def _visible(self, way: Way) -> Outcome | Tampering:
        """It comes from a tree with no oracle, so a model may read it."""
        versions = self._versions
        if not versions.visible_files or not (names := visible_tests(self.control)):
            return _SKIPPED
        case = structs.replace(self._case, fail_to_pass=names, pass_to_pass=())
        found = self._try(
            Control(self._tools, case, self._profiles[0], versions, versions.public), way
        )
        return found if isinstance(found, Tampering) else found.outcome
