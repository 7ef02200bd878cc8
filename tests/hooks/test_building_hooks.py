"""evallock-audit and evallock-grade."""

import pytest

from tests.support import CASE, FILES, MASKED, needs, wrap_patch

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
