"""What is built once, and what must be built again."""

import shutil

import pytest

from tests.repositories import (
    FIX,
    HALF_STRICT,
    STRICT,
    TOUCHING,
    RepositoryProject,
    edit,
    overlap_patch,
)
from tests.support import diff

FRAMEWORK = """#pragma once
#include <stdlib.h>
#define EXPECT(condition) ((condition) ? (void)0 : abort())
"""
USES_FRAMEWORK = """// The framework comes first.
#include "catch.hpp"
#include "spans/span.hpp"
int main() { EXPECT(!spans::overlap({5, 9}, {0, 5})); }
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def objects_in(cache):
    return len(list(cache.glob("build/*/unit.o")))


def in_header(text):
    return edit("include/spans/span.hpp", "#pragma once\n", f"#pragma once\n{text}\n")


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


def test_a_vendored_framework_is_precompiled_and_a_patch_is_still_seen(folder, cache):
    tests = {"tests/catch.hpp": FRAMEWORK, "tests/span_test.cpp": USES_FRAMEWORK}
    project = RepositoryProject(folder, fix=TOUCHING | tests)
    wrong = overlap_patch(f"return {HALF_STRICT};")
    verdicts = [
        project.grade(patch + in_header(f"// {number}")).verdict
        for number, patch in enumerate([FIX, wrong, FIX, wrong])
    ]
    assert verdicts == ["PASS", "UNFIXED"] * 2
    (precompiled,) = cache.glob("build/*/prelude.h.gch")
    assert precompiled.with_name("read").read_text().endswith("tests/catch.hpp\0")
    users = [x for x in cache.glob("build/*/facts") if b"tests/catch.hpp" in x.read_bytes()]
    assert len(users) >= 4
    assert (
        project.grade(FIX + in_header("inline int forgot() { return INT_MAX; }")).verdict
        == "FAIL_BOTH"
    )
