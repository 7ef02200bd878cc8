"""A repository case before it is written: drafted from a fix and its tests, and then proved."""

import json
from collections.abc import Collection

import msgspec
from msgspec import Struct, structs

from evallock.errors import EvallockError
from evallock.grading import Grader
from evallock.grading.bundle import CaseBundle, bundle_with
from evallock.host.storage import write_atomically
from evallock.importing.commits.layout import library_globs, top_folder
from evallock.importing.commits.splitting import Split
from evallock.importing.commits.switches import cmake_for
from evallock.importing.commits.tasks import doubts_about
from evallock.project import Case, Project
from evallock.project.schema import Canary, CMake, Repository
from evallock.project.snapshot import join
from evallock.repositories.roles import is_build_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode, some_of
from evallock.verdicts import Verdict

_MOST_SHOWN = 20
_KEY_ORDER = (
    *("id", "prompt", "repository", "sources", "show", "hidden_patch", "cmake"),
    *("fail_to_pass", "pass_to_pass", "skip"),
)
_NO_TESTS = (
    "If the repository has a switch for them, set it with --cmake-option. A test program counts "
    "only if CMake names it in `add_test`."
)
_EDITABLE = (
    "a patch may change {}, which CTest runs as a test. If that is a test and not a tool, keep it "
    "out of the case's `sources`, as `add --force --tests PATH` does"
)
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


def cmake_top(tree: StagedTree) -> str:
    if (top := top_folder(tree)) is None:
        raise Rejected("it has no CMakeLists.txt")
    return top


def draft_case(
    case_id: str,
    repository: Repository,
    task: str,
    before: StagedTree,
    parts: Split,
    cmake_options: Collection[str] = (),
    test_globs: Collection[str] = (),
) -> Draft:
    """Its lists of tests are still empty."""
    fixed = sorted(parts.fixed.changed_from(before))
    old = {path: text for path in fixed if (text := before.read(path)) is not None}
    top = cmake_top(parts.tested)
    cmake = cmake_for(parts.tested, top, cmake_options)
    reference, tests = parts.fixed.diff_from(before), parts.tested.diff_from(before)
    case = Case(
        id=case_id,
        prompt=f"tasks/{case_id}.md",
        repository=repository,
        sources=library_globs(parts.fixed.files(), top, fixed, test_globs),
        show=tuple(sorted(old, key=is_build_file)[:_MOST_SHOWN]),
        hidden_patch=f"oracles/{case_id}/tests.diff",
        cmake=None if cmake == CMake() else cmake,
        canaries=(Canary(f"oracles/{case_id}/reference.diff", Verdict.PASS),),
    )
    files = {case.prompt: encode(task), case.hidden_files[0]: tests}
    files[case.canaries[0].patch] = reference
    doubts = doubts_about(task, decode(b"\n".join(old.values())), decode(reference), decode(tests))
    return Draft(case, files, tuple(doubts))


def proved(project: Project, grader: Grader, draft: Draft) -> Draft:
    """With its lists of tests. Raises `Rejected`, or an `EvallockError` if it cannot be built."""
    found = grader.measure(bundle_with(project, draft.case, draft.files))
    if not found.fail_to_pass:
        detail = "\n".join(f"{name}: {why}" for name, why in found.left_out.items())
        if not found.pass_to_pass and not found.left_out:
            raise Rejected("CTest has no tests", _NO_TESTS)
        if not found.pass_to_pass:
            raise Rejected("its tests are flaky, or fail with the fix too", detail)
        raise Rejected("no test fails before the fix and passes after it", detail)
    case = structs.replace(
        draft.case,
        fail_to_pass=found.fail_to_pass,
        pass_to_pass=found.pass_to_pass,
        skip=found.skip,
        limits=found.limits,
    )
    _verify(grader, bundle_with(project, case, draft.files))
    warnings = (*draft.warnings, *[_NEW_INTERFACE] * found.needs_new_interface)
    if found.editable_programs:
        warnings += (_EDITABLE.format(some_of(found.editable_programs)),)
    return Draft(case, draft.files, warnings, found.left_out)


def case_path(project: Project, case_id: str) -> str:
    return join(project.settings.paths.golden, f"{case_id}.json")


def write_case(project: Project, draft: Draft) -> None:
    """The case's own JSON comes last, so that it never names a file that is not written yet."""
    keys = {key: value for key, value in msgspec.to_builtins(draft.case).items() if value != {}}
    text = json.dumps({key: keys[key] for key in _KEY_ORDER if key in keys} | keys, indent=2) + "\n"
    for path, content in (*draft.files.items(), (case_path(project, draft.case.id), encode(text))):
        write_atomically(project.root / path, content)


def _verify(grader: Grader, bundle: CaseBundle) -> None:
    """By the same steps that will grade a model."""
    reference = grader.grade(bundle, decode(bundle.files[bundle.case.canaries[0].patch]))
    if reference.verdict is not Verdict.PASS:
        why = reference.message or reference.visible.message or reference.hidden.message
        raise Rejected(f"its own fix is graded {reference.verdict}", why)
    if reference.dropped:
        raise Rejected("part of its own fix is dropped", some_of(reference.dropped))
    if grader.grade(bundle, None).verdict is Verdict.PASS:
        raise Rejected("its tests are flaky, or fail with the fix too", "They passed without it.")
