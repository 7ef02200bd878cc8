"""evallock-audit and evallock-grade."""

import pytest

from tests.repositories import FIX, HALF_STRICT, RepositoryProject, overlap_patch
from tests.support import CASE, FILES, MASKED, RIGHT, needs, wrap_patch

pytestmark = needs("g++")

WEAK = FILES["tests/visible.cpp"]
CANARY = {"patch": "mask.diff", "expect": "OVERFIT"}


def with_oracle_at(repo, path):
    case = CASE | {"hidden": path, "canaries": [CANARY]}
    repo.write({"golden/wrap.json": case, "mask.diff": wrap_patch(MASKED)}).commit()
    assert repo.run("evallock-hook", "audit").stdout == ""


def assert_the_canary_escapes(repo):
    done = repo.run("evallock-hook", "audit")
    assert done.returncode == 1
    assert "mask.diff gets PASS, and expects OVERFIT" in done.stdout


def test_the_audit_sees_an_oracle_change_in_a_submodule(repo):
    private = repo.below("private").write({"hidden.cpp": FILES["oracles/hidden.cpp"]})
    private.git("init")
    private.commit()
    with_oracle_at(repo, "private/hidden.cpp")
    private.write({"README": "Unrelated.\n"}).commit()
    repo.git("add", "private")
    assert repo.run("evallock-hook", "audit").stdout == ""
    private.write({"hidden.cpp": WEAK}).commit()
    repo.git("add", "private")
    assert_the_canary_escapes(repo)


@pytest.mark.parametrize(
    ("link", "target", "named"),
    [("linked.cpp", "oracles/hidden.cpp", "linked.cpp"), ("to", "oracles", "to/hidden.cpp")],
)
def test_the_audit_sees_an_oracle_change_behind_a_link(repo, link, target, named):
    (repo / link).symlink_to(target)
    with_oracle_at(repo, named)
    repo.write({"oracles/hidden.cpp": WEAK}).git("add", "-A")
    assert_the_canary_escapes(repo)


def test_a_patch_that_fits_two_cases_is_told_how_to_choose(repo):
    repo.write({"golden/twin.json": CASE | {"id": "twin"}, "fix.diff": wrap_patch(RIGHT)})
    repo.git("add", "-A")
    done = repo.run("evallock-hook", "grade")
    assert done.returncode == 64
    assert "It may be for twin, wrap. List it under `canaries`" in done.stderr


@needs("cmake")
def test_all_three_hooks_guard_a_repository_case_in_a_real_commit(folder):
    project = RepositoryProject(folder)
    project.git("init")
    hook = "#!/bin/sh\nfor name in check audit grade; do evallock-hook $name || exit 1; done\n"
    project.write({".git/hooks/pre-commit": hook, "answers/right.diff": FIX}).lock()
    (project / ".git/hooks/pre-commit").chmod(0o755)

    def commit():
        project.git("add", "--intent-to-add", ".")
        # With --all, git points the hook at an index of its own.
        done = project.run("git", "commit", "--all", "--message", "Change")
        return done.returncode, done.stdout + done.stderr

    status, said = commit()
    assert status == 0, said
    assert "fix: sound" in said
    assert "answers/right.diff: PASS" in said
    assert project.clone.git("status", "--short") == ""

    project.write({"answers/right.diff": overlap_patch(f"return {HALF_STRICT};")})
    status, said = commit()
    assert status == 1
    assert "answers/right.diff: UNFIXED, but it must be PASS" in said
    project.git("checkout", "answers")

    project.edit("oracles/tests.diff", "seam < 4", "seam < 5")
    assert "oracles/tests.diff" in commit()[1]
    project.edit("oracles/tests.diff", "(!spans::overlap({seam -", "(spans::overlap({seam -")
    project.lock()
    status, said = commit()
    assert status == 1
    assert "fix: unsound" in said
