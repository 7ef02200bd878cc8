"""The diff of a workspace. Git judges whether it is right."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.agents.changes import changes_between
from evallock.text import encode
from tests.support import Folder

START = {"src/a.cpp": "int a;\n", "tests/t.cpp": "int t;\n", ".gitignore": "*.log\n/out/\ngen*\n"}


class Trees:
    def __init__(self, top, files):
        self.original = Folder(top).below("original").write(files)
        self.work = Folder(shutil.copytree(self.original.path, top / "own/work"))

    @property
    def changes(self):
        folders = self.original.path, self.work.path
        return changes_between(*folders, lambda path: path.startswith("src/"))

    @property
    def paths(self):
        lines = self.changes.diff.splitlines()
        return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff --git")]


@pytest.fixture
def trees(tmp_path):
    return Trees(tmp_path, START)


def test_build_products_stay_out_and_the_sources_come_first(trees):
    products = (
        "a.out",
        "src/a.o",
        "src/a.d",
        "run.log",
        "out/x.txt",
        "b/CMakeCache.txt",
        "b/x.cpp",
    )
    trees.work.write(dict.fromkeys(products, "x\n") | {"src/repro": b"\x7fELF\0", "NOTES": "x\n"})
    assert not trees.changes.reach_a_source
    trees.work.write({"src/generic.hpp": "int g;\n", "tests/t.cpp": ""})
    assert trees.paths == ["src/generic.hpp", "tests/t.cpp", "NOTES"]
    assert trees.changes.reach_a_source


def test_the_agent_cannot_hide_an_edit(trees):
    trees.work.write({".gitignore": "*\n", "src/CMakeCache.txt": "", "src/a.cpp": "int b;\n"})
    assert trees.paths == ["src/a.cpp", ".gitignore"]


def test_no_link_is_followed(trees, tmp_path):
    secret = Folder(tmp_path).write({"secret/a.cpp": "the fix\n"}) / "secret"
    (trees.work / "src/a.cpp").unlink()
    (trees.work / "src/a.cpp").symlink_to(secret / "a.cpp")
    (trees.work / "src/folder").symlink_to(secret)
    assert "new mode 120000" in trees.changes.diff
    assert "the fix" not in trees.changes.diff
    shutil.rmtree(trees.work.path)
    trees.work.path.symlink_to(secret)
    assert trees.changes.diff.count("deleted file") == len(START)
    assert "the fix" not in trees.changes.diff


def test_a_pipe_or_a_closed_folder_stops_nothing(trees):
    os.mkfifo(trees.work / "src/pipe.cpp")
    trees.work.write({"src/a.cpp": "int b;\n"})
    (trees.work / "CMakeFiles").mkdir()
    os.mkfifo(trees.work / "CMakeFiles/Makefile.cmake")
    for path in ("src/a.cpp", "src"):
        (trees.work / path).chmod(0)
    assert trees.paths == ["src/a.cpp"]


def test_a_heap_of_other_files_cannot_crowd_out_the_sources(trees):
    trees.work.write({f"notes/{n}": "x\n" * 5000 for n in range(300)} | {"src/z.cpp": "int z;\n"})
    assert trees.paths[0] == "src/z.cpp"
    assert len(trees.changes.diff) < 300_000


def test_nor_can_a_program_s_output_among_the_sources(trees):
    large = "x\n" * 100_000
    trees.work.write({"src/a.ii": large, "src/table.hpp": large, "src/list.txt": "x\n"})
    assert trees.paths == ["src/list.txt", "src/table.hpp"]


LINES = [b"a\n", b"b\r\n", b"\n", b"-- x\n", b"\xef\xbb\xbf", b"\xe9\n", b"\x0c", b"\r", b"end"]
NAMES = st.sampled_from(["src/a.cpp", "src/é b.hpp", 'src/q"\t.h', "src/deep/c.cc", "notes.md"])
FILES = st.dictionaries(NAMES, st.lists(st.sampled_from(LINES), max_size=9).map(b"".join))


@given(before=FILES, after=FILES)
def test_git_turns_the_original_into_the_workspace(tmp_path_factory, before, after):
    trees = Trees(tmp_path_factory.mktemp("trees"), before)
    for path in before:
        (trees.work / path).unlink()
    trees.work.write(after)
    command = ["git", "apply", "--allow-empty", "--whitespace=nowarn"]
    subprocess.run(command, cwd=trees.original.path, input=encode(trees.changes.diff), check=True)
    top = trees.original.path
    assert {str(x.relative_to(top)): x.read_bytes() for x in top.rglob("*") if x.is_file()} == after
