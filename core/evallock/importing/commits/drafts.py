"""A repository case before it is written: drafted from a fix and its tests, and then proved."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import partial

import msgspec
from msgspec import Struct, structs

from evallock.errors import Cancelled, EvallockError, MachineFault, UsageError
from evallock.grading import Grader
from evallock.grading.bundle import CaseBundle, bundle_with
from evallock.grading.control import ControlFailure
from evallock.grading.job import FLAKY_TEST, Measurement
from evallock.grading.tools import Progress, unwatched
from evallock.host.storage import write_atomically
from evallock.importing.commits.layout import library_globs
from evallock.importing.commits.pinning import MissingDependency, may_download, pins_for
from evallock.importing.commits.recipes import Recipe, build_name, builds_of, with_own_tests
from evallock.importing.commits.remedies import lack_in, remedy_for
from evallock.importing.commits.splitting import Role, Split, splits
from evallock.importing.commits.tasks import doubts_about
from evallock.importing.needs.proving import FoundNeeds, find_needs
from evallock.project import Case, Project
from evallock.project.repository_cases import SINGLE_TEST
from evallock.project.schema import Canary, Repository
from evallock.project.snapshot import join
from evallock.repositories.git import RepositoryError
from evallock.repositories.roles import is_build_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode, some_of
from evallock.verdicts import Verdict

_MOST_SHOWN = 20
_KEY_ORDER = (
    *(
        "id",
        "prompt",
        "raw_task",
        "needs",
        "repository",
        "sources",
        "show",
        "hidden_patch",
        "cmake",
        "meson",
    ),
    *("build_commands", "test_commands", "dependencies"),
    *("fail_to_pass", "pass_to_pass", "skip", "tolerated"),
)
_NO_BUILD = "it has no CMake, Meson or autotools build, and no Makefile with a `test` or `check`"
_NO_TESTS = "its build has no tests"
_NAME_TESTS = "Name them with --test-command, or switch them on with --cmake-option."
_NO_FLIP = "no test fails before the fix and passes after it"
_FLAKY = "its tests are flaky, or fail with the fix too"
_NEW_INTERFACE = (
    "the tests do not build without the fix, so the task must name any new interface that they use"
)


class Rejected(EvallockError):
    """This fix makes no case. `reason` is the same for all that are rejected alike."""

    exit_code = 1

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return f"{self.reason}\n{self.detail}".strip()


class Draft(Struct, frozen=True):
    case: Case
    # The task and the diffs, by their paths in the project.
    files: dict[str, bytes]
    warnings: tuple[str, ...] = ()
    # The tests that are on neither list, each with the reason.
    left_out: dict[str, str] = {}
    # The files that the fix changes, as they were, and the words that give the case's `needs`.
    old_code: str = ""
    interface: str = ""


class Fix(Struct, frozen=True):
    """A change to a repository, with its tests. Its trees last as long as their scratch folder."""

    case_id: str
    repository: Repository
    task: str
    before: StagedTree
    after: StagedTree
    roles: dict[str, Role]
    recipe: Recipe = Recipe()
    test_globs: Collection[str] = ()
    # The tests that someone has listed for it. If its build has them, no others count.
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # A line on each submodule or file that its trees are without.
    lacks: tuple[str, ...] = ()
    # Whether to download anew what no hash vouches for.
    refresh: bool = False

    def builds(self) -> list[Case]:
        """The case with each build that may be its own, and no sources yet."""
        case = Case(
            id=self.case_id,
            prompt=f"tasks/{self.case_id}.md",
            repository=self.repository,
            sources=(),
            hidden_patch=f"oracles/{self.case_id}/tests.diff",
            canaries=(Canary(f"oracles/{self.case_id}/reference.diff", Verdict.PASS),),
            fail_to_pass=self.fail_to_pass,
            pass_to_pass=self.pass_to_pass,
        )
        if not (found := list(builds_of(case, self.after, self.recipe))):
            raise Rejected(_NO_BUILD, "Give its own with --build-command and --test-command.")
        return found

    def guess(self, build: Case | None = None) -> Draft:
        """The likeliest draft, as far as that shows without a build."""
        parts = splits(self.before, self.after, self.roles, lambda split: False)
        return self.draft(build or self.builds()[0], next(parts))

    def draft(self, build: Case, parts: Split) -> Draft:
        fixed = sorted(parts.fixed.changed_from(self.before))
        old = {path: text for path in fixed if (text := self.before.read(path)) is not None}
        reference, tests = (tree.diff_from(self.before) for tree in parts)
        case = structs.replace(
            build,
            sources=library_globs(parts.fixed.files(), build, fixed, self.test_globs),
            show=tuple(sorted(old, key=is_build_file)[:_MOST_SHOWN]),
        )
        files = {case.prompt: encode(self.task), case.hidden_files[0]: tests}
        files[case.canaries[0].patch] = reference
        texts = [decode(text) for text in (b"\n".join(old.values()), reference, tests)]
        warnings = (*doubts_about(self.task, *texts), *self.warnings, *self.lacks)
        return Draft(case, files, warnings, old_code=texts[0])


def proved(project: Project, grader: Grader, fix: Fix, progress: Progress = unwatched) -> Draft:
    """With the first build that tells fix from fault.

    Raises `Rejected`, or another `EvallockError` if it cannot be built.
    """
    refusals: list[tuple[Case, EvallockError]] = []
    for build in fix.builds():
        try:
            return _proved_with(
                project, grader, *_pinned(project, grader, fix, build, progress), progress
            )
        except (Cancelled, UsageError):
            raise
        except MachineFault as error:
            if "which is not on PATH" not in str(error):
                raise
            refusals.append((build, EvallockError(str(error))))
        except EvallockError as error:
            refusals.append((build, error))
    # A build with no tests says least about what is wrong.
    build, refusal = min(refusals, key=lambda each: getattr(each[1], "reason", "") == _NO_TESTS)
    if isinstance(refusal, Rejected):
        raise Rejected(refusal.reason, "\n".join([*fix.lacks, refusal.detail]).strip())
    if isinstance(refusal, (MissingDependency, RepositoryError)):
        raise refusal
    words = str(refusal).partition("\n")[2] or str(refusal)
    remedy = "\n".join([remedy_for(words, build), *fix.lacks])
    raise EvallockError(f"{remedy}\nWith {build_name(build)}:\n{words}")


def case_path(project: Project, case_id: str) -> str:
    return join(project.settings.paths.golden, f"{case_id}.json")


def write_case(project: Project, draft: Draft) -> None:
    """The case's own JSON comes last, so that it never names a file that is not written yet."""
    keys = msgspec.to_builtins(draft.case)
    keys = {key: value for key, value in keys.items() if value != {} or key == "meson"}
    text = json.dumps({key: keys[key] for key in _KEY_ORDER if key in keys} | keys, indent=2) + "\n"
    for path, content in (*draft.files.items(), (case_path(project, draft.case.id), encode(text))):
        write_atomically(project.root / path, content)


def _pinned(
    project: Project, grader: Grader, fix: Fix, build: Case, progress: Progress
) -> tuple[Fix, Case]:
    if not may_download(build, fix.after, fix.before):
        return fix, build
    progress(f"Finding what {build_name(build)} downloads", 0, None)
    guess = fix.guess(build)
    pins, warnings = pins_for(project, grader, guess.case, guess.files, refresh=fix.refresh)
    fix = structs.replace(fix, warnings=(*fix.warnings, *warnings))
    return fix, structs.replace(build, dependencies=pins)


def _proved_with(
    project: Project, grader: Grader, fix: Fix, build: Case, progress: Progress
) -> Draft:
    def bundle(draft: Draft) -> CaseBundle:
        return bundle_with(project, draft.case, draft.files)

    def is_set_up(parts: Split) -> bool:
        progress("Finding which lines of the build are the tests'", 0, None)
        return grader.is_set_up(bundle(fix.draft(build, parts)))

    def measured() -> Iterator[tuple[Draft, Measurement]]:
        for parts in splits(fix.before, fix.after, fix.roles, is_set_up):
            draft = fix.draft(build, parts)
            progress(f"Setting up with {build_name(build)}", 0, None)
            yield draft, (found := grader.measure(bundle(draft), progress))
            others = with_own_tests(draft.case, parts.tested, found.unlisted_programs)
            for case in () if fix.recipe.test_commands else others:
                other = structs.replace(draft, case=case)
                if not found.pass_to_pass or tells_apart(other, build.test_commands):
                    yield other, grader.measure(bundle(other), progress)

    def tells_apart(draft: Draft, tried: Collection[str]) -> bool:
        """Whether its further tests do, which is found without running a whole suite again."""
        further = tuple(name for name in draft.case.test_commands if name not in tried)
        case = structs.replace(draft.case, fail_to_pass=further, pass_to_pass=())
        found = grader.measure(bundle(structs.replace(draft, case=case)), progress)
        # Beside a real suite, a program that merely fails to build is a tool, and no test.
        return bool(found.fail_to_pass) and not found.needs_new_interface

    tried = []
    for draft, found in measured():
        if found.fail_to_pass:
            draft = _steady(grader, bundle, _with_lists(draft, found), progress)
            return _with_needs(draft, find_needs(grader, bundle(draft), progress))
        tried.append(found)
    raise _rejection(tried, build)


def _rejection(tried: list[Measurement], case: Case) -> Rejected:
    found = next((each for each in tried if each.pass_to_pass or each.left_out), tried[0])
    detail = "\n".join(f"{name}: {why}" for name, why in found.left_out.items())
    if not found.pass_to_pass and not found.left_out:
        return Rejected(_NO_TESTS, _NAME_TESTS)
    if not found.pass_to_pass:
        said = [lack_in(found.words, case), detail, found.words]
        return Rejected(_FLAKY, "\n".join(filter(None, said)))
    advice = "If its test is not one that the build runs, name it with --test-command."
    return Rejected(_NO_FLIP, f"{advice}\n{detail}".strip())


def _with_lists(draft: Draft, found: Measurement) -> Draft:
    case = structs.replace(
        draft.case,
        fail_to_pass=found.fail_to_pass,
        pass_to_pass=found.pass_to_pass,
        skip=found.skip,
        limits=found.limits,
        tolerated=found.tolerated,
    )
    warnings = (*draft.warnings, *[_NEW_INTERFACE] * found.needs_new_interface)
    return structs.replace(draft, case=case, warnings=warnings, left_out=found.left_out)


def _with_needs(draft: Draft, found: FoundNeeds) -> Draft:
    warnings = tuple(x for x in draft.warnings if x != _NEW_INTERFACE or not found.needs)
    case = structs.replace(draft.case, needs=found.needs)
    return structs.replace(draft, case=case, warnings=warnings, interface=found.text_for(""))


def _steady(
    grader: Grader, bundle: Callable[[Draft], CaseBundle], draft: Draft, progress: Progress
) -> Draft:
    """Grading the fix runs each test once more, and one that fails only now is flaky."""
    while True:
        try:
            _verify(grader, bundle(draft), partial(progress, "Grading the fix, and no fix"))
            return draft
        except ControlFailure as failure:
            case = draft.case
            failed = {*failure.tests, *(x.rpartition(SINGLE_TEST)[0] for x in failure.tests)}
            flaky = [name for name in case.fail_to_pass + case.pass_to_pass if name in failed]
            failing, passing = (
                tuple(name for name in names if name not in flaky)
                for names in (case.fail_to_pass, case.pass_to_pass)
            )
            if not flaky or not failing:
                raise Rejected(_FLAKY, str(failure).partition("\n")[2]) from failure
            case = structs.replace(case, fail_to_pass=failing, pass_to_pass=passing)
            left_out = draft.left_out | dict.fromkeys(flaky, FLAKY_TEST)
            draft = structs.replace(draft, case=case, left_out=left_out)


def _verify(grader: Grader, bundle: CaseBundle, progress: "partial[None]") -> None:
    """By the same steps that will grade a model."""
    progress(0, 2)
    reference = grader.grade(bundle, decode(bundle.files[bundle.case.canaries[0].patch]))
    if reference.verdict is not Verdict.PASS:
        why = reference.message or reference.visible.message or reference.hidden.message
        raise Rejected(f"its own fix is graded {reference.verdict}", why)
    if reference.dropped:
        raise Rejected("part of its own fix is dropped", some_of(reference.dropped))
    progress(1, 2)
    if grader.grade(bundle, None).verdict is Verdict.PASS:
        raise Rejected(_FLAKY, "They passed without it.")
