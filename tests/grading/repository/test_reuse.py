"""What is built once, and what must be built again."""

import shutil

import pytest

from tests.repositories import (
    FIX,
    STRICT,
    RepositoryProject,
    edit,
    overlap_patch,
)
from tests.support import diff


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def objects_in(cache):
    return len(list(cache.glob("build/*/unit.o")))


def test_a_new_patch_compiles_only_what_it_reaches_and_commits_share_the_rest(spans, cache):
    assert spans.grade(FIX).verdict == "PASS"
    before = objects_in(cache)
    assert spans.grade(overlap_patch(f"return ({STRICT});")).verdict == "PASS"
    assert objects_in(cache) == before + 1
    earlier = spans.clone.git("rev-parse", "first").strip()
    spans.with_keys(repository={"url": "../the clone", "commit": earlier})
    assert spans.grade(FIX).verdict == "PASS"
    assert objects_in(cache) == before + 1
    shutil.rmtree(cache)
    assert spans.grade(FIX).verdict == "PASS"


def test_a_pass_on_record_does_not_stand_for_a_test_that_the_patch_reaches(folder, cache):
    project = RepositoryProject(folder)
    assert project.grade(FIX).verdict == "PASS"
    for breaking in (
        edit("src/parse.c", "== 2", ">= 1"),
        edit("src/version.h.in", "@PROJECT_VERSION@", "0"),
        diff("include/spans/version.h", None, '#define SPANS_VERSION "0"\n'),
    ):
        assert project.grade(FIX + breaking).verdict in ("BROKE_TESTS", "TAMPERED"), breaking
