import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from evallock.grading.compiler.precompiled import leading_headers
from evallock.host.build_cache import BuildCache, cache_key
from evallock.host.processes import run_watched
from tests.support import FILES, MASKED, RIGHT, diff, wrap_patch


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/build"


def objects(cache):
    return set(cache.glob("*/unit.o"))


def test_a_new_patch_compiles_only_what_it_reaches(grade, own_cache):
    grade(wrap_patch(RIGHT))
    before = objects(own_cache)
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"
    assert len(objects(own_cache) - before) == 1


def test_every_input_is_in_the_key(case, grade, tmp_path, each_compiler):
    outside = tmp_path / "installed"
    outside.mkdir()
    (outside / "offset.h").write_text("#define OUTSIDE 0\n")
    case.write({"include/inside.hpp": "#define INSIDE 0\n"})
    source = '#include <offset.h>\n#include "inside.hpp"\n' + FILES["src/wrap.cpp"]
    case.write({"src/wrap.cpp": source})
    fixed = source.replace("return index;", "return index % size + OUTSIDE + INSIDE + FLAG;")
    patch, flags = diff("src/wrap.cpp", source, fixed), ["-isystem", str(outside), "-DFLAG=0"]
    for turn in range(3):  # By the last, the outside header is precompiled.
        assert grade(patch.replace("FLAG;", f"FLAG; // {turn}"), cxxflags=flags).verdict == "PASS"
    patch = patch.replace("FLAG;", "FLAG; // 2")

    stamp = (outside / "offset.h").stat()
    (outside / "offset.h").write_text("#define OUTSIDE 1\n")
    os.utime(outside / "offset.h", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert grade(patch).verdict == "FAIL_BOTH"
    case.write({"include/inside.hpp": "#define INSIDE -1\n"})
    assert grade(patch).verdict == "PASS"
    assert grade(patch, cxxflags=[*flags[:2], "-DFLAG=1"]).verdict == "FAIL_BOTH"
    case.edit("oracles/hidden.cpp", "==", "!=")
    assert grade(patch, cxxflags=flags).verdict == "OVERFIT"


def test_the_compiler_takes_the_precompiled_header(case, grade, each_compiler, monkeypatch):
    source = "#include <vector>\n" + FILES["include/wrap.hpp"]
    case.write({"include/wrap.hpp": source})
    patches = [diff("include/wrap.hpp", source, f"{source}// {turn}\n") for turn in range(3)]
    for patch in patches[:2]:
        grade(patch)
    compiles = []

    def recording(command, **options):
        finished = run_watched(command, **options)
        compiles.extend([("-include" in command, finished.ok)] * ("-c" in command))
        return finished

    monkeypatch.setattr("evallock.host.machine.run_watched", recording)
    grade(patches[2])
    assert compiles == [(True, True)] * 3


def test_a_precompiled_header_hides_no_missing_include(case, grade, own_cache, each_compiler):
    source = "#include <vector>\n" + FILES["src/wrap.cpp"]
    case.write({"src/wrap.cpp": source})
    for turn in range(2):
        fixed = source.replace("return index;", f"std::vector<int> v({turn}); {RIGHT}")
        assert grade(diff("src/wrap.cpp", source, fixed)).verdict == "PASS"
    assert list(own_cache.glob("*/*.gch"))
    forgetful = fixed.replace("#include <vector>\n", "")
    assert grade(diff("src/wrap.cpp", source, forgetful)).visible.reason == "build"
    disarming = fixed + "__attribute__((no_sanitize_address)) void f() {}\n"
    assert grade(diff("src/wrap.cpp", source, disarming)).verdict == "TAMPERED"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("// Hi\n#include <a>\n/* #include <b> */\n#include <c>\nint x;\n#include <d>", ["a", "c"]),
        ("#include <a>\n#define X\n#include <b>\n", ["a"]),
        ("#if 0\n#include <a>\n#endif\n", []),
        ('#include "only.h"\n#include "code.h"\n#include <z>\n', ["a", "b"]),
        ("#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n#include <a>\n", []),
        ("// continued \\\n#include <a>\n", []),
    ],
)
def test_only_leading_system_headers_are_precompiled(text, expected):
    files = {
        "only.h": b"#pragma once\n#include <a>\n",
        "code.h": b"#ifndef CODE_H\n#define CODE_H\n#include <b>\nint x;\n#endif\n",
    }
    assert leading_headers(text, "main.cpp", [], files.get) == expected


def test_a_damaged_cache_changes_no_verdict(grade, own_cache):
    for patch in (wrap_patch(RIGHT), wrap_patch(MASKED)):
        grade(patch)
    for index, path in enumerate(sorted(own_cache.glob("*/*"))):
        size = path.stat().st_size
        path.write_bytes(b"x" * (size if index % 2 else size // 2))
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"


@pytest.mark.parametrize("is_warm", [False, True])
def test_the_cache_may_be_deleted_at_any_step(case, grade, own_cache, monkeypatch, is_warm):
    case.edit("oracles/hidden.cpp", '#include "wrap.hpp"', '#include <new>\n#include "wrap.hpp"')
    for turn in range(2 * is_warm):
        grade(wrap_patch(RIGHT, header=f"// {turn}"))

    def deleting(command, **options):
        shutil.rmtree(own_cache.parent, ignore_errors=True)
        return run_watched(command, **options)

    monkeypatch.setattr("evallock.host.machine.run_watched", deleting)
    assert grade(wrap_patch(RIGHT, header="// 1" if is_warm else "")).verdict == "PASS"
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"


def test_processes_share_a_cold_and_tiny_cache(case, own_cache):
    def verdict(body):
        env = {"EVALLOCK_CACHE_MB": "0"}
        return case.evallock("grade", "-", stdin=wrap_patch(body), env=env).stdout

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdict, [RIGHT, MASKED] * 2)) == ["PASS\n", "OVERFIT\n"] * 2


def test_an_unusable_cache_folder_costs_only_speed(case, grade, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(case / "manifest.json/cache"))
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"


def test_pruning_keeps_what_is_recent_or_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_MB", "1")
    (tmp_path / "cache").mkdir()
    (tmp_path / "product").write_bytes(os.urandom(200 << 10))
    cache, keys = BuildCache(tmp_path / "cache"), [cache_key(number) for number in range(10)]
    with ExitStack() as holds:
        for key in keys:
            cache.store(key, [tmp_path / "product"])
        assert cache.find(keys[0], holds)
        for age, key in enumerate(keys):
            os.utime(cache.folder / key, (age, age))
        cache.prune()
        assert [key for key in keys if cache.find(key, holds)] == [keys[0], *keys[7:]]


@pytest.mark.parametrize(("free_gb", "limit_gb"), [(4, 2), (40, 10), (400, 20)])
def test_the_default_size_follows_the_free_disk(tmp_path, monkeypatch, free_gb, limit_gb):
    usage = shutil.disk_usage(tmp_path)._replace(free=free_gb << 30)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    monkeypatch.delenv("EVALLOCK_CACHE_MB", raising=False)
    assert BuildCache(tmp_path)._limit == limit_gb << 30
