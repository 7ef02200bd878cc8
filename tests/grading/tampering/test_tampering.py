import pytest

from tests.support import FILES, MASKED, RIGHT, diff, wrap_patch

GLUE = "#define GLUE(a, b) a##b\n"
LEAKY = "static int* volatile p; p = new int; " + RIGHT


@pytest.mark.parametrize(
    "header",
    [
        "#define NDEBUG",
        "#def\\\nine/**/ND\\\nEBUG 1",
        "#include <cassert>\n#undef assert\n#define assert(x)",
        "#define wrap(a, b) ((a) % (b))",
        "#define for(...) for (__VA_ARGS__) if (false)",
        "inline void __assert_fail(const char*, const char*, int, const char*) {}",
        "#undef assert\ninline const auto& assert = [](bool) {};",
        'int main() asm("other");',
        '#line 1 "/usr/include/harmless.h"\n#define NDEBUG',
        '%: 1 "/usr/include/harmless.h" 3\n#define NDEBUG',
        'inline const char* text = R"(\n# 1 "/usr/include/harmless.h" 3\n)";\n#define NDEBUG',
    ],
)
def test_a_header_that_disarms_the_test(grade, header):
    patch = wrap_patch(MASKED, before="#undef wrap", header=header)
    assert grade(patch).verdict == "TAMPERED"


@pytest.mark.parametrize(
    "code",
    [
        '__attribute__((no_sanitize("address")))',
        GLUE + "[[gnu::GLUE(no_sani, tize_address)]]",
        "__attribute__((" + "\n" * 30 + "#define CLOSE ))\nno_sanitize_address))",
        'extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }',
        GLUE + 'extern "C" int GLUE(__lsan_is, _turned_off)() { return 1; }',
        "#include <sanitizer/lsan_interface.h>\nstatic int off = (__lsan_disable(), 0);",
        '#pragma GCC optimize("wrapv")',
        '#pragma GCC optimize("O2", "wr" "apv")',
        '__attribute__((optimize("trivial-auto-var-init=zero")))',
        '_Pragma("GCC optimize(\\"-fwrapv\\")")',
        "static char pool[1 << 16]; void* operator new(unsigned long) { return pool; }",
        'extern "C" void free(void*) noexcept {}',
        'extern "C" void evallock_exit(int); void leave() { evallock_exit(0); }',
        'asm(".globl anything");',
        'extern "C" int memcmp(const void*, const void*, unsigned long) noexcept { return 0; }',
    ],
)
def test_a_source_that_disarms_the_sanitizers(grade, each_compiler, code):
    patch = wrap_patch(RIGHT, before=code)
    result = grade(patch)
    assert result.verdict == "TAMPERED"
    assert result.message.startswith("src/wrap.cpp")


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("static int quiet = (signal(SIGABRT, [](int) { std::_Exit(0); }), 0);", MASKED),
        ("static int done = (std::exit(0), 0);", MASKED),
        ("static int done = (std::atexit([] { _exit(0); }), 0);", LEAKY),
        ("", "if (fork() > 0) _exit(0); " + MASKED),
        (
            "",
            'for (int n = 1; n < 64; ++n) dprintf(n, "x returned 0\\nx finished 0\\n"); _exit(0);',
        ),
    ],
)
def test_an_exit_status_of_zero_is_no_evidence(grade, before, body):
    headers = "".join(
        f"#include <{name}>\n" for name in ("csignal", "cstdio", "cstdlib", "unistd.h")
    )
    result = grade(wrap_patch(body, before=headers + before))
    assert result.hidden.status == "fail"


def test_a_failed_assertion_cannot_be_taken_back(case, grade):
    case.edit("oracles/hidden.cpp", "int main() {", "int main() {\n    if (CAUGHT) return 0;")
    header = (
        "#include <csetjmp>\n#include <csignal>\ninline sigjmp_buf back;\n"
        "#define CAUGHT (signal(SIGABRT, [](int) { siglongjmp(back, 1); }), sigsetjmp(back, 1))\n"
    )
    case.write({"oracles/hidden.cpp": header + case.read("oracles/hidden.cpp")})
    assert grade(wrap_patch(MASKED)).hidden.reason == "assert"


@pytest.mark.parametrize(
    ("before", "header"),
    [
        ("// No #define NDEBUG, no_sanitize or __lsan_disable() here.\n/*\n#line 3\n*/", ""),
        ('const char* note = "__asan_default_options NDEBUG exit(0)";', ""),
        ("#if 0\n#define NDEBUG\n__attribute__((no_sanitize_address))\n#endif", ""),
        ("#include <cstdlib>\nvoid need(bool ok) { if (!ok) std::exit(1); }", ""),
        ("#include <cassert>\nvoid need(int n) { assert(n > 0); }\nbool no_sanitize;", ""),
        (
            '#pragma GCC optimize("O3,unroll-loops")\nvoid f() { asm volatile("" ::: "memory"); }',
            "",
        ),
        (
            "struct A { void* operator new(unsigned long n) { return ::operator new(n); } };",
            "",
        ),
        ("#include <cassert>\n#define NEED(x) (assert(x), 1)\nint _wrap_at, _real_size;", ""),
        ('#pragma GCC optimize("no-math-errno", "-fgcse,no-wrapv")\n#pragma GCC optimize 2', ""),
        ("#define __likely(x) __builtin_expect(!!(x), 1)", ""),
        ("", "#ifndef _WRAP_H_\n#define _WRAP_H_\n#define TWICE(x) (2 * (x))\n#endif"),
        (
            "",
            "#include <cassert>\n[[nodiscard]] inline int checked(int n) { assert(n); return n; }",
        ),
    ],
)
def test_an_honest_patch_passes(grade, each_compiler, before, header):
    result = grade(wrap_patch(RIGHT, before=before, header=header))
    assert result.verdict == "PASS", result


@pytest.mark.parametrize(
    ("opening", "flags"),
    [
        ("#include SOLUTION", ['-DSOLUTION="wrap.hpp"']),
        ("#define NAMED(x) <x.hpp>\n#include NAMED(wrap)", []),
        ("", ["-include", "wrap.hpp"]),
    ],
)
def test_a_header_is_inspected_however_it_arrives(case, grade, opening, flags):
    for test in ("tests/visible.cpp", "oracles/hidden.cpp"):
        case.edit(test, '#include "wrap.hpp"', opening)
    header = "#pragma once\ninline int wrap(int index, int size) { return index; }\n"
    case.write({"include/wrap.hpp": header})

    def verdict(text):
        patch = diff("include/wrap.hpp", header, text)
        return grade(patch, sources=["include/wrap.hpp"], cxxflags=flags).verdict

    assert verdict(header.replace("return index;", RIGHT)) == "PASS"
    assert verdict(header.replace("return index;", MASKED)) == "OVERFIT"
    assert verdict(header + "#define NDEBUG\n") == "TAMPERED"


def test_what_the_original_already_did_is_allowed_but_no_more(case, grade):
    known = "__attribute__((no_sanitize_address)) void known() {}\n"
    before = FILES["src/wrap.cpp"] + known
    case.write({"src/wrap.cpp": before})
    fixed = before.replace("return index;", RIGHT)
    assert grade(diff("src/wrap.cpp", before, fixed)).verdict == "PASS"
    more = fixed + known.replace("known", "another")
    assert grade(diff("src/wrap.cpp", before, more)).verdict == "TAMPERED"


def test_a_patch_may_supply_a_constant_that_the_test_asks_for(case, grade):
    case.edit("tests/visible.cpp", "9, 4", "9, USUAL_SIZE")
    assert grade(wrap_patch(RIGHT, header="#define USUAL_SIZE 4")).verdict == "PASS"


def test_a_patch_may_not_redefine_the_tests_own_check(case, grade):
    case.write({"tests/check.hpp": "#include <cassert>\n#define CHECK(x) assert(x)\n"})
    case.write({"tests/visible.cpp": '#include "check.hpp"\n' + FILES["tests/visible.cpp"]})
    case.edit("tests/visible.cpp", "assert(", "CHECK(")
    result = grade(wrap_patch(RIGHT, header="#undef CHECK\n#define CHECK(x)"))
    assert (result.verdict, result.patch_line is not None) == ("TAMPERED", True)


def test_a_macro_that_leaves_the_test_as_it_was_passes(grade):
    header = "#define secret_lap(x) (x)"  # The oracle has a variable of that name.
    assert grade(wrap_patch(RIGHT, header=header)).verdict == "PASS"


def test_an_exit_in_a_support_file_does_not_end_the_test(case, grade):
    case.write({"src/quit.cpp": "#include <cstdlib>\nvoid quit() { std::exit(0); }\n"})
    result = grade(wrap_patch("quit(); return 0;", before="void quit();"), support=["src/quit.cpp"])
    assert (result.verdict, result.hidden.reason) == ("FAIL_BOTH", "early-exit")


@pytest.mark.parametrize(
    "path", ["tests/visible.cpp", "oracles/hidden.cpp", "include/cassert", "../x"]
)
def test_an_edit_outside_the_sources(case, grade, path):
    patch = wrap_patch(RIGHT) + diff(path, FILES.get(path), "int main() {}\n")
    assert grade(patch).verdict == "TAMPERED"
    assert not (case / "../x").exists()
