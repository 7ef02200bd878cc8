"""`lock` after a real merge has left conflict markers in the lock."""

import pytest

from tests.support import LOCK


def merge_in_conflict(repo, ours, theirs, style="merge"):
    """Each side is a function that edits the project, which is then locked and committed."""
    for branch, edit in (("theirs", theirs), ("ours", ours)):
        repo.git("switch", "-c", branch, "main")
        edit(repo)
        repo.lock()
        repo.commit(branch)
    repo.run("git", "-c", f"merge.conflictStyle={style}", "merge", "theirs")
    assert "<<<<<<<" in repo.read(LOCK)


def adding(path):
    return lambda repo: repo.write({path: "{}"})


def setting(**values):
    return lambda repo: repo.write({LOCK: repo.json(LOCK) | values})


@pytest.mark.parametrize("style", ["merge", "diff3"])
@pytest.mark.parametrize("has_settings", [True, False])
def test_both_sides_added_a_case(repo, style, has_settings):
    if not has_settings:
        (repo / "evallock.toml").unlink()
        repo.commit()
    merge_in_conflict(repo, adding("golden/a.json"), adding("golden/b.json"), style)
    [found] = repo.findings()
    assert found["code"] == "bad-lock" and "merge conflict" in found["message"]
    assert repo.read(LOCK).split("\n")[found["line"] - 1].startswith("<<<<<<<")
    assert repo.evallock("lock").returncode == 0
    assert repo.findings() == []
    assert {"golden/a.json", "golden/b.json"} <= repo.json(LOCK)["files"].keys()
    assert repo.json(LOCK)["decode"] == {"temperature": 0.2}


def test_edits_of_neighbouring_lines_both_survive(repo):
    (repo / "evallock.toml").unlink()
    setting(decode={"seed": 1, "top_p": 1}, model_id_reported="m1", baseline_run_id="r1")(repo)
    repo.commit()
    ours = setting(decode={"seed": 2, "top_p": 1}, model_id_reported="m2")
    merge_in_conflict(repo, ours, setting(decode={"seed": 1, "top_p": 0.5}, baseline_run_id="r2"))
    assert "Kept" not in repo.evallock("lock").stdout
    lock = repo.json(LOCK)
    assert lock["decode"] == {"seed": 2, "top_p": 0.5}
    assert (lock["model_id_reported"], lock["baseline_run_id"]) == ("m2", "r2")


def test_a_value_that_both_sides_changed_is_ours_and_theirs_is_named(repo):
    merge_in_conflict(repo, setting(baseline_run_id="mine"), setting(baseline_run_id="yours"))
    repo.write({LOCK: repo.read(LOCK).replace("\n", "\r\n")})
    assert '`baseline_run_id`. The other side had "yours"' in repo.evallock("lock").stdout
    assert repo.json(LOCK)["baseline_run_id"] == "mine"


def test_markers_that_were_committed_are_resolved_too(repo):
    merge_in_conflict(repo, adding("golden/a.json"), adding("golden/b.json"))
    repo.commit("Merge carelessly")
    assert repo.evallock("lock").returncode == 0
    assert repo.findings() == []


def test_a_lock_beyond_repair_is_left_alone(project):
    text = "<<<<<<< ours\n{\n=======\n[\n>>>>>>> theirs\n"
    done = project.write({LOCK: text}).evallock("lock")
    assert done.returncode == 70 and "git checkout --ours" in done.stderr
    assert project.read(LOCK) == text
