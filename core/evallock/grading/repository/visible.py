"""The tests that a case's visible patch adds, and how a patch fares in them."""

from evallock.grading.repository.suite import Selection, Suite
from evallock.grading.repository.trial import Trial
from evallock.grading.repository.versions import Versions
from evallock.repositories.roles import is_build_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode
from evallock.verdicts import Outcome


def visible_outcome(trial: Trial, versions: Versions) -> Outcome:
    """They are the tests that it touches, and that fail without a patch and pass with the fix."""
    if failure := trial.build.configure_failure:
        return failure
    tests = trial.suite.definitions.tests.values()
    names, _ = touched_tests(trial.suite, versions, versions.public)
    touched = [test for test in tests if test.name in names]
    outcome = Outcome("skipped")
    for selection in map(Selection, touched or tests):
        if trial.unpatched.expected(selection).result.has_passed:
            continue
        if versions.reference and not trial.control.expected(selection).result.has_passed:
            continue
        outcome = trial.outcome(selection.name, passed_before=False)
        if outcome.status == "fail":
            break
    return outcome


def touched_tests(suite: Suite, versions: Versions, tree: StagedTree) -> tuple[set[str], bool]:
    """The tests that `tree` adds or edits, and whether no other can have changed with them."""
    files = tree.changed_from(versions.base)
    diff = decode(tree.diff_from(versions.base)).split("\n")
    added = "\n".join(line for line in diff if line.startswith("+"))
    names, explained = set(), set(filter(is_build_file, files))
    for test in suite.definitions.tests.values():
        own = files.intersection(unit.source for unit in suite.build.units(test.targets))
        own.update(path for path in files for word in test.command if word.endswith(f"/{path}"))
        if own or test.name in added:
            names.add(test.name)
        explained |= own
    return names, bool(names) and explained == files
