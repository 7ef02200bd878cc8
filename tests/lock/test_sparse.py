"""A sparse checkout has every file of the project, though only some are on disk."""

import pytest

import evallock
from tests.support import LOCK, RIGHT, Folder, wrap_patch


@pytest.mark.parametrize("kept", [["harness"], ["--sparse-index", "harness", "golden"], ["src"]])
def test_what_is_left_out_is_neither_drift_nor_dropped_from_the_lock(repo, kept):
    lock = repo.read(LOCK)
    repo.git("sparse-checkout", "set", *kept)
    assert not (repo / "oracles").exists()
    assert repo.findings() == []
    assert "No change" in repo.evallock("lock").stdout
    repo.git("sparse-checkout", "disable")
    assert repo.read(LOCK) == lock


def test_a_linked_work_tree_grades_and_shows_a_real_removal(repo, tmp_path):
    repo.git("worktree", "add", tmp_path / "other")
    other = Folder(tmp_path / "other")
    other.git("sparse-checkout", "set", "harness", "src")
    assert evallock.grade(wrap_patch(RIGHT), project=other.path).verdict == "PASS"
    (other / "harness/system.txt").unlink()
    [found] = other.findings()
    assert "harness/system.txt was removed" in found["message"]


def test_a_partial_clone_says_what_it_lacks_and_fetches_nothing(repo, tmp_path):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", "--sparse", repo.path.as_uri(), tmp_path / "clone")
    clone = Folder(tmp_path / "clone")
    clone.git("sparse-checkout", "set", "harness", "golden")
    objects, lock = clone.git("count-objects", "-v"), clone.read(LOCK)
    messages = [found["message"] for found in clone.findings()]
    assert messages
    assert all("outside this sparse checkout" in message for message in messages)
    assert clone.evallock("lock").returncode == 1
    assert (clone.git("count-objects", "-v"), clone.read(LOCK)) == (objects, lock)
