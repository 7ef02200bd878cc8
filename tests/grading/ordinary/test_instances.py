"""Templates that are compiled once for all units keep every check."""

import shutil

import pytest

from tests.support import RIGHT, wrap_patch

HEADERS = "#include <string>\n#include <vector>"
USES = 'std::vector<int> v(1); v.reserve(9); std::string s = "ab"; std::vector<std::string> w{s};'


def patch(code):
    return wrap_patch(f"{USES} if (size == 3) {{ {code} }} {RIGHT}", before=HEADERS)


@pytest.fixture
def cache(case, grade, each_compiler, tmp_path, monkeypatch):
    """One that has seen enough patches to hold the instances."""
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    case.write({"include/wrap.hpp": f"#pragma once\n{HEADERS}\nint wrap(int index, int size);\n"})
    for turn in range(3):
        assert grade(patch(f"/* {turn} */")).verdict == "PASS"
    assert len(list(tmp_path.glob("cache/build/*/instance.o"))) == 3
    return tmp_path / "cache/build"


def test_every_check_holds_and_the_instances_may_be_lost(grade, cache):
    faults = {
        "v[size] = 1;": "assert",
        "s[size + 1] = 1;": "assert",
        "w[0].clear(); w[0].pop_back();": "assert",
        "index += v.data()[size];": "asan",
        "int& first = v[0]; v.resize(99); first = 1;": "asan",
        "int undefined(); undefined();": "build",
    }
    before = set(cache.glob("*/unit.o"))
    outcomes = {fault: grade(patch(fault)).hidden for fault in faults}
    assert {fault: outcome.reason for fault, outcome in outcomes.items()} == faults
    assert all(outcome.locations[0].path == "src/wrap.cpp" for outcome in outcomes.values())
    assert not any("evallock_" in repr(outcome) for outcome in outcomes.values())
    compiled = [path.read_bytes() for path in set(cache.glob("*/unit.o")) - before]
    assert sum(b"evallock_instance_of_int_" in each for each in compiled) >= len(faults)

    for instance in list(cache.glob("*/instance.o")):
        shutil.rmtree(instance.parent)
    assert grade(patch("s[size + 1] = 1;")).hidden.reason == "assert"
