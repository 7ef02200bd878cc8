"""The disk, the index and a commit give the same answers."""

import os

import pytest

from evallock.project import Overlay, WorkingTree
from evallock.project.git import GitRepository
from evallock.project.recording import Recording
from evallock.project.snapshot import MAX_FILE_BYTES, Unreadable


def answer(snapshot, path):
    try:
        return snapshot.read(path)
    except Unreadable as error:
        return error.why


def sources(folder):
    repository = GitRepository.required(folder.path)
    return [WorkingTree(folder.path), repository.index(), repository.commit("HEAD")]


@pytest.fixture
def linked(folder):
    folder.write({"real/a.txt": "a\r\n", "real/deep/b.txt": "b\n", "../outside.txt": "secret\n"})
    links = {
        "links/file": "../real/a.txt",
        "links/folder": "../real",
        "links/chain": "folder/deep/b.txt",
        "links/dangling": "nowhere",
        "links/outside": "../../outside.txt",
        "links/absolute": str(folder / "real/a.txt"),
        "links/loop": "loop",
        "links/root": "..",
        "up": "..",
    }
    (folder / "links").mkdir()
    for name, target in links.items():
        (folder / name).symlink_to(target)
    folder.git("init")
    folder.commit()
    return folder


def test_links_read_alike_from_every_source(linked):
    leaves = "is a link that is absolute or leaves the project"
    expected = {
        "links/file": b"a\n",
        "links/folder/a.txt": b"a\n",
        "links/chain": b"b\n",
        "links/root/real/a.txt": b"a\n",
        "links/folder": None,
        "links/dangling": None,
        "links/file/below": None,
        "real": None,
        "links/outside": leaves,
        "links/absolute": leaves,
        "up/outside.txt": leaves,
        "links/loop": "is a link that goes round in a circle",
    }
    for snapshot in sources(linked):
        assert {path: answer(snapshot, path) for path in expected} == expected


def test_links_list_alike_from_every_source(linked):
    for snapshot in sources(linked):
        assert snapshot.listing("links") == (
            {"file", "chain", "outside", "absolute", "loop"},
            set(),
        )
        assert snapshot.listing("links/folder") == ({"a.txt"}, {"deep"})
        assert snapshot.listing("up") == snapshot.listing("absent") == (set(), set())
        assert list(snapshot.walk("links/folder/deep")) == ["links/folder/deep/b.txt"]


def test_a_submodule_reads_as_its_recorded_commit(folder):
    library = folder.below("../library").write({"oracle/a.cpp": "one\n"})
    (library / "shared").symlink_to("../top.txt")
    library.git("init")
    library.commit()
    folder.write({"top.txt": "top\n"}).git("init")
    folder.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    folder.commit()
    for snapshot in sources(folder):
        assert snapshot.read("lib/oracle/a.cpp") == b"one\n"
        assert snapshot.read("lib/shared") == b"top\n"
        assert list(snapshot.walk("lib/oracle")) == ["lib/oracle/a.cpp"]
    folder.write({"lib/oracle/a.cpp": "two\n"})
    assert [each.read("lib/oracle/a.cpp") for each in sources(folder)[:2]] == [b"two\n", b"one\n"]
    folder.git("submodule", "deinit", "--force", "lib")
    assert [each.read("lib/oracle/a.cpp") for each in sources(folder)] == [None] * 3


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_the_index_holds_empty_files_but_not_intended_ones(folder, object_format):
    folder.git("init", f"--object-format={object_format}")
    inner = folder.below("inner").write({"empty": "", "intended": "text"})
    inner.git("add", "empty")
    inner.git("add", "-N", "intended")
    assert set(GitRepository.required(inner.path).index().entries) == {"empty"}


@pytest.mark.parametrize("path", ["../outside.txt", "real/../../outside.txt"])
def test_no_path_reads_above_the_root(linked, path):
    assert WorkingTree(linked.path).peek(path) is None


def test_odd_files_neither_hang_nor_crash(folder):
    os.mkfifo(folder / "pipe")
    with (folder / "huge").open("wb") as huge:
        huge.truncate(MAX_FILE_BYTES + 1)
    tree = WorkingTree(folder.path)
    assert tree.read("pipe") is None
    assert tree.read("a\0b") is None
    assert "larger than the limit" in answer(tree, "huge")
    assert "cannot be read" in answer(tree, "x" * 300)
    assert tree.listing("x" * 300) == (set(), set())


def test_an_overlay_replaces_adds_and_removes(folder):
    folder.write({"d/kept": "1", "d/edited": "2", "d/removed": "3"})
    changes = {"d/edited": b"\xef\xbb\xbf4\r\n", "d/removed": None, "d/new/f": b"5", "d/no/f": None}
    overlay = Overlay(WorkingTree(folder.path), changes)
    assert overlay.listing("d") == ({"kept", "edited"}, {"new"})
    assert {path: overlay.read(path) for path in overlay.walk(".")} == {
        "d/kept": b"1",
        "d/edited": b"4\n",
        "d/new/f": b"5",
    }


@pytest.mark.parametrize(
    ("changes", "holds"),
    [
        ({"unread": b"x"}, True),
        ({"a": b"2"}, False),
        ({"a": b"", "b": b"1"}, False),
        ({"b": None}, False),
        ({"absent": b""}, False),
        ({"listed/new": b""}, False),
    ],
)
def test_a_recording_notices_any_other_answer(folder, changes, holds):
    recording = Recording(WorkingTree(folder.write({"a": "1", "b": ""}).path))
    for path in ("a", "b", "absent"):
        recording.read(path)
    recording.listing("listed")
    assert recording.reads.hold_in(Overlay(WorkingTree(folder.path), changes)) == holds


def test_a_recording_is_of_what_was_read_not_of_what_came_after(folder):
    recording = Recording(WorkingTree(folder.write({"a": "1"}).path))
    recording.read("a")
    folder.write({"a": "2"})
    assert not recording.reads.hold_in(WorkingTree(folder.path))


@pytest.mark.parametrize("saved", [b"", b"a", b"abc", b"a much longer text"])
def test_a_file_that_is_saved_just_as_it_is_read_is_read_whole(folder, monkeypatch, saved):
    folder.write({"a.txt": "ab"})
    monkeypatch.setattr(
        "evallock.project.working_tree.check_size", lambda *_: (folder / "a.txt").write_bytes(saved)
    )
    assert WorkingTree(folder.path).raw("a.txt") == saved
