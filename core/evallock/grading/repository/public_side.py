"""What is learnt from the tree with no oracle in it, and so may be told to a model."""

from msgspec import structs

from evallock.grading.builds.workspace import Version
from evallock.grading.control import no_verdict
from evallock.grading.repository.control import Control, define_tests
from evallock.grading.repository.suite import Suite
from evallock.grading.repository.versions import Changes
from evallock.host.build_cache import cache_key
from evallock.repositories.roles import is_test_file
from evallock.verdicts import Outcome


def own_build_failure(control: Control, changes: Changes) -> Outcome | None:
    """Why the patched repository does not build by itself, if that is the patch's doing."""
    versions, known = control.versions, control.expectation
    if not changes:
        return None
    version = versions.patched(versions.public, changes)
    suite = control.open(structs.replace(version, author=versions.author_of(changes)), known.record)
    trusted = control.open(versions.patched(versions.public, versions.reference or {}))
    if failure := suite.configure():
        if shared := trusted.configure():
            raise no_verdict(control.case, "the repository does not build", shared)
        return failure
    trusted.configure()
    suite.define(known.tests)
    first = {*suite.targets_for(control.case.fail_to_pass)}
    first.update(suite.build.products(versions.sources.__contains__) or ["all"])
    # Only its tests show whether a library of headers compiles.
    for targets in (first, None):
        suite.make(targets)
        if suite.driver.failures or suite.step_failure:
            trusted.make(targets)
            if failure := _not_shared(suite, trusted, changes):
                return failure
        read = {path for facts in suite.driver.units.values() for path in facts.read}
        if read.issuperset(x for x in changes if x in versions.sources):
            break
    return None


def _not_shared(suite: Suite, trusted: Suite, changes: Changes) -> Outcome | None:
    suite.usual = trusted.record()
    failures = suite.new_failures()
    for failure in failures:
        units = (failure.unit,) if failure.unit else failure.link.units if failure.link else ()
        # A test of its own is no part of the fix.
        if not any(unit.path in changes and is_test_file(unit.path) for unit in units):
            return suite.outcome_of(failure)
    return None if failures or trusted.step_failure else suite.step_failure


def visible_tests(control: Control) -> tuple[str, ...]:
    """Those that fail in the public tree without a patch, and that a fix should repair."""
    versions, cache = control.versions, control.tools.cache

    def results(version: Version) -> dict[str, bool]:
        suite = control.open(version)
        if suite.configure():
            return {}
        define_tests(suite)
        names = list(dict.fromkeys(test.name for test in suite.tests))
        suite.make({"all", *suite.targets_for(names)})
        return {name: result.has_passed for name, result in suite.checked(names, "in order", {})}

    key = cache_key("visible", control.key, versions.public.identity)
    with cache.building(key):
        if names := cache.remembered(key, tuple[str, ...]):
            return names
        before = results(versions.patched(versions.public, {}))
        if versions.reference is None:
            earlier = results(Version(versions.base))
            repaired = [name for name in before if earlier.get(name, True)]
        else:
            after = results(versions.patched(versions.public, versions.reference))
            repaired = [name for name, has_passed in after.items() if has_passed]
        names = tuple(name for name in repaired if not before.get(name))
        cache.remember(key, names)
        return names
