import pytest

from tests.support import FILES, MASKED, RIGHT, diff, installed, needs, wrap_patch

ONLY_HIDDEN = "if (size == 3) {{ {} }} " + RIGHT


def summary(grade):
    return grade.verdict, grade.visible.reason, grade.hidden.reason


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (RIGHT, ("PASS", None, None)),
        (MASKED, ("OVERFIT", None, "assert")),
        ("return index == 9 && size == 4 ? 0 : index % size;", ("FAIL_VISIBLE", "assert", None)),
        ("return -1;", ("FAIL_BOTH", "assert", "assert")),
        ("return index %;", ("FAIL_BOTH", "build", "build")),
    ],
)
def test_verdicts(grade, each_compiler, body, expected):
    assert summary(grade(wrap_patch(body))) == expected


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        ("int* p = new int[2]; p[size] = 1; delete[] p;", "asan", "heap-buffer-overflow"),
        ("int* p = new int; delete p; index += *p;", "asan", "heap-use-after-free"),
        ("volatile int big = 2147483647; big = big + size;", "ubsan", "signed integer overflow"),
        ("static int* volatile p; p = new int; p = nullptr; (void)p;", "leak", "memory leaks"),
        ("std::vector<int> v; v.reserve(9); v[size] = 1;", "assert", "size()"),
        ("std::vector<int> v(1); v.reserve(9); index += v.data()[size];", "asan", "container"),
        ("int unset; if (unset) return -1;", "assert", "Assertion"),
        ("int* p = new int; int v = *p; delete p; if (v) return -1;", "assert", "Assertion"),
        ("throw 1;", "crash", "terminat"),
        ("std::abort();", "crash", "Abort"),
        ("std::exit(0);", "early-exit", "before the end of the test's main"),
        ("std::atexit([] { std::_Exit(0); });", "early-exit", "before the leak check"),
        ("delete[] new char[1ull << 45];", "memory", "allocation"),
    ],
)
def test_a_fault_that_only_the_oracle_meets(grade, each_compiler, fault, reason, words):
    patch = wrap_patch(ONLY_HIDDEN.format(fault), before="#include <cstdlib>\n#include <vector>")
    result = grade(patch)
    assert summary(result) == ("OVERFIT", None, reason)
    assert words in result.hidden.message


@pytest.mark.parametrize(
    "body",
    [
        "int* p = new int[2];\np[size + 9] = 1;\nreturn 0;",
        "int big = 2147483647;\nbig += size;\nreturn big;",
        "int fine = 0;\nfine += unknown;\nreturn 0;",
    ],
)
def test_an_error_points_at_the_line_of_the_patch_that_caused_it(grade, each_compiler, body):
    patch = wrap_patch(body)
    place = grade(patch).visible.locations[0]
    assert (place.path, place.line) == ("src/wrap.cpp", 5)
    assert patch.split("\n")[place.patch_line - 1] == "+" + body.split("\n")[1]


def test_alarming_output_changes_neither_a_pass_nor_a_reason(grade):
    chatter = 'std::fputs("ERROR: AddressSanitizer: x\\na.cpp:1:1: runtime error: y\\n", stderr);'
    assert grade(wrap_patch(chatter + RIGHT, before="#include <cstdio>")).verdict == "PASS"
    assert grade(wrap_patch(chatter + MASKED, before="#include <cstdio>")).hidden.reason == "assert"


def test_without_a_visible_test_a_failure_is_fail_both(grade):
    result = grade(wrap_patch(MASKED), visible=None)
    assert (result.verdict, result.visible.status) == ("FAIL_BOTH", "skipped")
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"


def test_a_case_cannot_switch_assertions_or_fatal_ubsan_off(grade):
    flags = ["-DNDEBUG", "-O2", "-fsanitize-recover=all"]
    assert grade(wrap_patch(MASKED), cxxflags=flags).verdict == "OVERFIT"
    overflow = ONLY_HIDDEN.format("volatile int big = 2147483647; big = big + size;")
    assert grade(wrap_patch(overflow)).hidden.reason == "ubsan"


def test_a_test_may_end_with_its_own_exit(case, grade):
    case.edit("tests/visible.cpp", "== 1);", "== 1);\n    std::exit(0);")
    case.edit("tests/visible.cpp", "<cassert>", "<cassert>\n#include <cstdlib>")
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"


def test_a_test_may_fail_by_its_return_value(case, grade):
    case.edit("tests/visible.cpp", "assert(wrap(9, 4) == 1);", "return wrap(9, 4) == 1 ? 0 : 256;")
    assert grade(wrap_patch("return 0;")).visible.reason == "assert"


def test_a_test_may_include_the_source_file(case, grade):
    case.edit("oracles/hidden.cpp", '"wrap.hpp"', '"../src/wrap.cpp"')
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"


def test_a_patch_that_adds_main_fails_to_build(grade):
    result = grade(wrap_patch(RIGHT, before="int main() { return 0; }"))
    assert summary(result) == ("FAIL_BOTH", "build", "build")
    assert "main" in result.visible.message
    assert result.visible.locations[0].patch_line


def test_new_sources_support_files_include_folders_libraries_and_data(case, grade):
    reader = "#include <fstream>\n"
    reader += "int stored(const char* p) { int n = 0; std::ifstream(p) >> n; return n; }\n"
    case.write(
        {
            "support/stored.cpp": reader,
            "third party/sub/stored.hpp": "int stored(const char*);\n",
            "data/one.txt": "1\n",
            "oracles/two.txt": "2\n",
        }
    )
    test = (
        '#include <cassert>\n#include <sub/stored.hpp>\n#include "wrap.hpp"\nint main() {{ {} }}\n'
    )
    visible = 'assert(wrap(9, 4) == stored("data/one.txt") && !stored("oracles/two.txt"));'
    hidden = 'assert(wrap(5, 3) == stored("oracles/two.txt"));'
    case.write(
        {"tests/visible.cpp": test.format(visible), "oracles/hidden.cpp": test.format(hidden)}
    )
    patch = wrap_patch("return rest(index, size);", before="int rest(int, int);")
    patch += diff("src/rest.cpp", None, "int rest(int a, int b) { return a % b; }\n")
    result = grade(
        patch,
        new_sources=["src/rest.cpp"],
        support=["support/stored.cpp"],
        include_dirs=["third party"],
        libraries=["m"],
        data=["data/one.txt"],
        hidden_data=["oracles/two.txt"],
    )
    assert result.verdict == "PASS"
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"


def test_a_patch_may_include_a_header_that_nothing_included_before(case, grade):
    case.write({"include/rest.hpp": "inline int rest(int a, int b) { return a % b; }\n"})
    patch = wrap_patch("return rest(index, size);", before='#include "rest.hpp"')
    assert grade(patch).verdict == "PASS"


def test_files_as_windows_saves_them(case, grade):
    for path in ("src/wrap.cpp", "include/wrap.hpp", "tests/visible.cpp", "oracles/hidden.cpp"):
        case.write({path: "\ufeff" + FILES[path].replace("\n", "\r\n") + "// café\r\n"})
    assert grade(wrap_patch(MASKED).replace("\n", "\r\n")).verdict == "OVERFIT"


RUNNING_MAXIMUM = "int best; if (size == 3 && best > index) return -1; " + RIGHT


@needs("valgrind")
def test_valgrind_finds_the_read_that_a_fixed_pattern_misses(grade, each_compiler):
    assert summary(grade(wrap_patch(RUNNING_MAXIMUM))) == ("OVERFIT", None, "uninit")
    assert grade(wrap_patch(RUNNING_MAXIMUM), cxxflags=["-fno-sanitize=memory"]).verdict == "PASS"
    result = grade(wrap_patch(RUNNING_MAXIMUM), sanitizers=["valgrind"])
    assert summary(result) == ("OVERFIT", None, "uninit")
    assert result.hidden.locations[0].path == "src/wrap.cpp"
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"


@needs("clang++")
def test_msan_finds_it_too(case, grade):
    case.write({"evallock.toml": '[toolchain]\ncc = "clang"\nsanitizers = ["memory"]\n'})
    assert summary(grade(wrap_patch(RUNNING_MAXIMUM))) == ("OVERFIT", None, "uninit")
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"


def test_tsan_finds_a_race(grade, each_compiler):
    race = "static int n; std::thread other([] { ++n; }); ++n; other.join();"
    patch = wrap_patch(ONLY_HIDDEN.format(race), before="#include <thread>")
    assert summary(grade(patch, cxxflags=["-fsanitize=thread"])) == ("OVERFIT", None, "tsan")
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"


@needs("valgrind")
def test_valgrind_has_the_same_stack(grade):
    deep = "volatile char room[40 << 20]; room[0] = 1; room[sizeof room - 1] = room[0]; "
    assert grade(wrap_patch(deep + RIGHT), sanitizers=["valgrind"]).verdict == "PASS"


@needs("clang++")
@installed("c++/v1/optional")
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("std::optional<int> none; index += *none * 0;", "assert"),
        ("std::vector<int> v(1); v.reserve(9); index += v.data()[size] * 0;", "asan"),
    ],
)
def test_libcxx_checks_its_containers_too(case, grade, fault, reason):
    case.write({"evallock.toml": '[toolchain]\ncc = "clang"\n'})
    patch = wrap_patch(ONLY_HIDDEN.format(fault), before="#include <optional>\n#include <vector>")
    assert summary(grade(patch, cxxflags=["-stdlib=libc++"])) == ("OVERFIT", None, reason)


def test_a_prebuilt_library_may_fill_a_vectors_capacity(case, grade, tmp_path):
    library = tmp_path / "installed/libfill.so"
    library.parent.mkdir()
    code = "#include <vector>\nvoid fill(std::vector<int>& v, int n) { v.push_back(n); }\n"
    built = case.run("g++", "-O2", "-shared", "-fPIC", "-o", library, "-xc++", "-", stdin=code)
    assert built.returncode == 0
    patch = wrap_patch(
        "std::vector<int> v; v.reserve(9); fill(v, size); return index % v[0];",
        before="#include <vector>\nvoid fill(std::vector<int>&, int);",
    )
    assert grade(patch, libraries=[str(library)]).verdict == "PASS"
