"""Clones, submodules, LFS data and downloads, as far as they take no build."""

import hashlib
import os

import pytest

from evallock.project.schema import Dependency
from evallock.repositories.addresses import relative_to
from evallock.repositories.asked import Want
from evallock.repositories.clones import open_clone
from evallock.repositories.dependencies import with_dependencies
from evallock.repositories.finding import clone_to_read, commit_named
from evallock.repositories.git import RepositoryError
from evallock.repositories.public import tree_of
from evallock.repositories.staging import StagedTree
from evallock.repositories.trees import tree_at
from evallock.repositories.wants import cmake_want, pinned, wrap_wants
from tests.hosting import head, new_repository, with_submodule
from tests.repositories import RepositoryProject
from tests.support import needs

pytestmark = pytest.mark.usefixtures("own_cache")
DATA = b"payload\0\xff\n"
OID = hashlib.sha256(DATA).hexdigest()
LFS = {
    ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
    "tests/é a.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize 10\n",
}
LFS_OBJECT = {f".git/lfs/objects/{OID[:2]}/{OID[2:4]}/{OID}": DATA}


def tree_in(repository):
    return tree_at(open_clone(str(repository.path), repository.path), "HEAD")


def files_of(tree, tmp_path):
    staged = StagedTree.of(tree, tmp_path)
    return {path: staged.read(path) for path in staged.files()}


@pytest.mark.parametrize(
    "base",
    [
        "git@example.com:org/repo.git",
        "https://example.com/org/repo.git/",
        "ssh://git@example.com:22/a/org/repo",
        "/srv/git/org/repo",
    ],
)
@pytest.mark.parametrize("url", ["../x.git", "../../other/x.git", "./x", "./../x"])
def test_a_relative_submodule_url_means_what_it_means_to_git(folder, base, url):
    top = with_submodule(new_repository(folder, {"a": ""}), "kit", url, "1" * 40)
    top.git("remote", "add", "origin", base)
    top.git("submodule", "init")
    assert relative_to(base, url) == top.git("config", "submodule.kit.url").strip()


def test_nested_submodules_are_fetched_aloud_and_once(folder, code_host, tmp_path, capsys):
    inner = code_host.repository("org/inner", {"inner.h": "2"})
    kit = new_repository(folder.below("kit"), {"kit.h": "1"})
    code_host.publish("org/kit", with_submodule(kit, "deep", "../inner.git", head(inner)))
    top = new_repository(folder.below("top"), {"a": ""})
    with_submodule(top, "third/kit", f"{code_host.url}/org/kit.git", head(kit))
    assert files_of(tree_in(top), tmp_path)["third/kit/deep/inner.h"] == b"2"
    said, requests = capsys.readouterr().err, len(code_host.requests)
    assert all(f"Fetching {code_host.url}/org/{name}.git" in said for name in ("kit", "inner"))
    assert not tree_in(top).missing
    assert (len(code_host.requests), capsys.readouterr().err) == (requests, "")


@pytest.mark.parametrize("place", ["org/kit", "org/kit.git", "org__kit", "kit.git", "kit", "."])
def test_offline_a_submodule_comes_from_clones_and_stays(folder, code_host, monkeypatch, place):
    monkeypatch.setenv("EVALLOCK_OFFLINE", "1")
    kit = new_repository(folder.below(f"clones/{place}"), {"kit.h": "1"})
    top = new_repository(folder.below("top"), {"a": ""})
    with_submodule(top, "kit", f"{code_host.url}/org/kit.git", head(kit))
    [advice] = tree_in(top).advice
    assert "submodule kit" in advice
    assert "FOLDER/org/kit, and pass --clones FOLDER" in advice
    monkeypatch.setenv("EVALLOCK_CLONES", str(folder / "clones"))
    assert not tree_in(top).missing
    monkeypatch.delenv("EVALLOCK_CLONES")
    assert not tree_in(top).missing
    assert not code_host.requests


def test_offline_a_partial_clone_does_not_connect(folder, code_host, monkeypatch):
    source = new_repository(folder.below("source"), {"a": "text"})
    source.git("config", "uploadpack.allowFilter", "true")
    folder.git("clone", "--no-checkout", "--filter=blob:none", source.path.as_uri(), "part")
    folder.below("part").git("remote", "set-url", "origin", f"{code_host.url}/part.git")
    monkeypatch.setenv("EVALLOCK_OFFLINE", "1")
    with pytest.raises(RepositoryError, match=r"(?s)lacks 1 file.*offline"):
        tree_in(folder.below("part"))
    assert not code_host.requests


def test_a_repository_from_elsewhere_cannot_name_a_folder_of_this_machine(folder):
    private = new_repository(folder.below("private"), {"key": "secret"})
    top = new_repository(folder.below("top"), {"a": ""})
    with_submodule(top, "kit", str(private.path), head(private))
    top.git("remote", "add", "upstream", "https://example.invalid/org/top")
    assert tree_in(top).missing == ("kit",)
    file, repository = (private / "key").as_uri(), str(private.path)
    for want in (Want(Dependency(file)), Want(Dependency(repository), "main")):
        with pytest.raises(RepositoryError, match="may not read it"):
            pinned(want, may_be_local=False)


def test_a_branch_is_not_taken_from_the_clone_of_a_fork(folder, code_host, monkeypatch):
    original = code_host.repository("org/kit", {"a": "original"})
    fork = new_repository(folder.below("kit"), {"a": "fork"})
    fork.git("remote", "add", "origin", "https://example.invalid/other/kit")
    monkeypatch.setenv("EVALLOCK_CLONES", str(folder.path))
    assert commit_named(f"{code_host.url}/org/kit.git", "origin/main") == head(original)
    assert clone_to_read(f"{code_host.url}/org/kit.git", ["main"]).is_cached


def test_lfs_data_replaces_its_pointer_where_the_clone_has_it(folder, tmp_path):
    top = new_repository(folder, LFS)
    assert "Git LFS data of tests/é a.bin is missing. Run `git lfs fetch" in tree_in(top).advice[0]
    top.write(dict.fromkeys(LFS_OBJECT, b"damaged"))
    assert tree_in(top).missing == ("tests/é a.bin",)
    assert files_of(tree_in(top.write(LFS_OBJECT)), tmp_path)["tests/é a.bin"] == DATA


@needs("git-lfs")
def test_lfs_data_is_fetched_for_a_url_unless_offline(folder, tmp_path, monkeypatch):
    clone = open_clone(new_repository(folder, LFS).write(LFS_OBJECT).path.as_uri(), tmp_path)
    monkeypatch.setenv("EVALLOCK_OFFLINE", "1")
    assert tree_at(clone, "main").missing
    monkeypatch.setenv("EVALLOCK_OFFLINE", "0")
    assert files_of(tree_at(clone, "main"), tmp_path)["tests/é a.bin"] == DATA


def test_a_case_gets_the_same_tree_whatever_the_clone_has(folder, tmp_path):
    project = RepositoryProject(folder, LFS)
    repository = project.json("golden/fix.json")["repository"]

    def data(**keys):
        loaded = project.with_keys(repository=repository | keys).load()
        return files_of(tree_of(loaded, loaded.case("fix")), tmp_path)["tests/é a.bin"]

    with pytest.raises(RepositoryError, match="Git LFS data"):
        data(without=[])
    project.clone.write(LFS_OBJECT)
    assert data(without=[]) == DATA
    assert data(without=["tests/é a.bin"]).startswith(b"version")


def test_an_older_case_whose_diff_edits_a_pointer_still_fits(folder, tmp_path):
    project = RepositoryProject(folder, LFS, {"tests/é a.bin": (OID, "0" * 64)})
    project.clone.write(LFS_OBJECT)
    loaded = project.write({"oracles/reference.diff": "\n"}).load()
    tree = StagedTree.of(tree_of(loaded, loaded.case("fix")), tmp_path)
    assert tree.with_diff((project / "oracles/tests.diff").read_bytes()).changed_from(tree)


def test_a_file_must_have_the_hash_that_the_build_or_the_case_gives(folder, code_host, own_cache):
    code_host.folder.write({"kit.zip": DATA})
    words = ["URL", f"{code_host.url}/gone.zip", f"{code_host.url}/kit.zip", "URL_HASH"]
    with pytest.raises(RepositoryError, match="cannot download"):
        pinned(cmake_want([*words, f"MD5={'0' * 32}"])[0], may_be_local=False)
    right = f"MD5={hashlib.md5(DATA).hexdigest().upper()}"
    dependency = pinned(cmake_want([*words, right])[0], may_be_local=False)
    assert dependency.sha256 == OID
    own_cache()
    tree = tree_in(new_repository(folder, {"a": ""}))
    assert not with_dependencies(tree, [dependency]).missing
    own_cache()
    code_host.folder.write({"kit.zip": b"other"})
    with pytest.raises(RepositoryError, match=f"does not have the sha256 {OID}"):
        with_dependencies(tree, [Dependency(f"{code_host.url}/kit.zip", sha256=OID)])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("v1.tar.gz", ""), ("org/kit/v1.tar.gz", ""), (OID, OID), ("any name", OID)],
)
def test_offline_a_file_is_found_by_name_or_hash(folder, code_host, monkeypatch, name, expected):
    monkeypatch.setenv("EVALLOCK_OFFLINE", "1")
    words = ["URL", f"{code_host.url}/org/kit/releases/v1.tar.gz?raw=1"]
    want, _ = cmake_want(words + ["URL_HASH", f"SHA256={expected}"] * bool(expected))
    with pytest.raises(RepositoryError, match=r"offline\. Put it at FOLDER/v1\.tar\.gz"):
        pinned(want, may_be_local=False)
    monkeypatch.setenv("EVALLOCK_CLONES", str(folder.write({name: DATA, "decoy": ""}).path))
    assert pinned(want, may_be_local=False).sha256 == OID
    assert not code_host.requests


def test_an_archive_of_a_commit_can_come_from_a_clone(folder, code_host, monkeypatch):
    kit = new_repository(folder.below("org/kit"), {"kit.h": ""})
    kit.git("tag", "v1.2")
    monkeypatch.setenv("EVALLOCK_CLONES", os.pathsep.join([str(folder / "none"), str(folder.path)]))
    want, _ = cmake_want(["URL", f"{code_host.url}/org/kit/archive/refs/tags/v1.2.tar.gz"])
    assert pinned(want, may_be_local=False).commit == head(kit)
    assert not code_host.requests


def test_a_wrap_as_windows_saves_it_and_with_names_that_climb():
    text = "\ufeff[wrap-file]\r\ndirectory = ../../kit-1\r\nsource_url = https://a/b%20c.zip\r\n"
    [want] = wrap_wants("kit", f"{text}source_filename = ../k.zip\r\n", "subprojects")
    assert want.dependency == Dependency(
        "https://a/b%20c.zip", filename="k.zip", into="subprojects/kit-1", wrap="kit"
    )


@pytest.mark.parametrize(
    "entry",
    [
        {},
        {"commit": "main"},
        {"commit": "1" * 40, "sha256": OID},
        {"sha256": "../" + OID},
        {"sha256": OID, "into": "../out"},
        {"sha256": OID, "filename": "../x"},
    ],
)
def test_a_dependency_that_is_not_pinned_or_leaves_the_tree_is_an_error(folder, entry):
    project = RepositoryProject(folder, dependencies=[{"url": "https://a/b", **entry}])
    assert [found.code for found in project.load().problems] == ["bad-case"]
