import random
import re
from textwrap import fill, indent

import pytest

from evallock.checks import check_file, check_project
from evallock.leaks import comparing, find_leaks
from evallock.lock.history import History
from evallock.project import Overlay
from tests.support import CASE, FILES, RIGHT, wrap_patch

PASTE = """\
    std::deque<int> model;
    unsigned state = 2463534242u;  // Any odd seed will do here.
    for (int step = 0; step < 4000; ++step) {
        state = state * 1664525u + 1013904223u;
"""
CHECKS = """\
    assert(wrap(17, 5) == 2);
    assert(wrap(-3, 7) == 4);
"""
LOOPS = """\
    for (int i = 0; i < n; ++i) {
        for (int j = 0; j < n; ++j) {
            total += i * j;
"""
SHARED = (
    "    assert(wrap(9, 4) == 1);\n    assert(wrap(16, 8) == 0);\n    assert(wrap(5, 4) == 1);\n"
)
TOP = '#include "wrap.hpp"\n#include <cassert>\n#include <deque>\nusing namespace std;\n'
HELPER = f"static void sweep(int n, int total) {{\n{PASTE}    }}\n{LOOPS}    }}}}\n}}\n"
MAIN = f"int main() {{\n{SHARED}{CHECKS}    sweep(3, 0);\n}}\n"
ORACLE = f"{TOP}int wrap(int index, int size);\n{HELPER}{MAIN}"
VISIBLE = f"{TOP}int main() {{\n{SHARED}}}\n"
SEEN = ["harness/prompt.tmpl", "harness/system.txt", "tasks/wrap.md", "src/wrap.cpp"]
TASK = "tasks/wrap.md"


@pytest.fixture
def project(project):
    return project.write({"oracles/hidden.cpp": ORACLE, "tests/visible.cpp": VISIBLE})


def leaks(folder):
    found = check_project(folder.load(), History(folder.path))
    return [finding for finding in found if finding.code == "oracle-leak"]


def places(folder):
    return [(found.path, found.line, found.span.end_line) for found in leaks(folder)]


def renamed(text):
    return re.sub(r"\b(model|state|step)\b", lambda match: f"my_{match[0][::-1]}", text)


def add_cases(folder, count):
    for number in range(count):
        body = "".join(f"  assert(f{number}({number + n}) == {n * 31});\n" for n in range(3, 7))
        case = {"id": f"c{number}", "prompt": f"t/{number}.md", "hidden": f"o/{number}.cpp"}
        folder.write(
            {
                f"golden/c{number}.json": case | {"sources": [f"s/{number}.cpp"]},
                f"t/{number}.md": f"Fix f{number}.\n",
                f"s/{number}.cpp": f"int f{number}(int x) {{ return x; }}\n",
                f"o/{number}.cpp": f"int main() {{\n{body}}}\n",
            }
        )


@pytest.mark.parametrize("path", [*SEEN, "tests/visible.cpp"])
def test_a_paste_is_found_on_its_lines_wherever_a_model_sees_it(project, path):
    before = project.read(path)
    project.write({path: before + indent(PASTE, "// ") + "// The end.\n"})
    first = before.count("\n") + 1
    assert places(project) == [(path, first, first + 3)]
    assert "oracles/hidden.cpp:7" in leaks(project)[0].message
    assert "2463534242" not in repr(leaks(project))


DISGUISES = {
    "as it is": str,
    "one line": lambda text: " ".join(text.split()),
    "no comments or spaces": lambda text: re.sub(r"//.*| (?=\W)|(?<=\W) ", "", text),
    "reflowed in a comment": lambda text: indent(fill(" ".join(text.split()), 30), "// "),
    "block comment": lambda text: f"/*\n{indent(text, ' * ')} */",
    "quoted": lambda text: indent(text, "> "),
    "script comment": lambda text: indent(text, "# "),
    "diff": lambda text: indent(text, "+"),
    "renamed": renamed,
    "all at once": lambda text: indent(fill(renamed(text), 40), "//! "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("count", [0, 20])
@pytest.mark.parametrize("paste", [PASTE, CHECKS])
@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES.keys())
def test_a_disguised_paste_is_found(project, disguise, paste, count):
    add_cases(project, count)
    project.write(dict.fromkeys([TASK, "harness/system.txt"], disguise(paste)))
    assert [found.path for found in leaks(project)] == ["harness/system.txt", TASK]


@pytest.mark.parametrize("seed", range(10))
def test_any_layout_of_a_paste_is_found(project, seed):
    rng = random.Random(seed)
    words = re.findall(r"\w+|\S", renamed(PASTE))
    text = "".join(word + rng.choice([" ", "\t", "\n", "\n// ", "\n * "]) for word in words)
    assert find_leaks(project.load(), text)


@pytest.mark.parametrize(
    "text",
    [
        TOP + "int wrap(int index, int size);\nint main() {\n  return 0;\n}\n",
        LOOPS,
        SHARED,
        VISIBLE,
        "The hidden test compares with a deque for 4000 steps, and tries sizes 5 and 7.",
        ">>> wrap(17, 5)\n2\n>>> wrap(-3, 7)\n4\n",
        "assert(wrap(18, 5) == 3);\nassert(wrap(-4, 7) == 3);\n",
    ],
)
def test_what_is_no_leak(project, text):
    assert leaks(project.write(dict.fromkeys(SEEN, text))) == []


@pytest.mark.parametrize(
    ("text", "is_leak"),
    [
        (f"int main() {{\n{CHECKS}}}\n", False),
        (f"TEST(Wrap, Works) {{\n{CHECKS}}}\n", False),
        (f"{HELPER}int main() {{ sweep(1, 0); }}\n", False),
        (f"namespace {{\n{HELPER}}}\nint main() {{ /* sweep(1, 0); */ }}\n", True),
        (f"int main() {{\n#if 0\n{CHECKS}#endif\n}}\n", True),
    ],
)
def test_a_visible_test_leaks_only_what_it_does_not_run(project, text, is_leak):
    assert bool(leaks(project.write({"tests/visible.cpp": text}))) is is_leak


def test_rows_of_a_table_and_of_a_data_file(project):
    rows = "".join(f'    {{{n * 17}, {n + 40}, "row{n}"}},\n' for n in range(1, 9))
    data = "".join(f"{n * 101} {n * 7} {n + 50}\n" for n in range(1, 9))
    project.write(
        {
            "oracles/hidden.cpp": f"Row rows[] = {{\n{rows}}};\n",
            "oracles/rows.txt": data,
            "golden/wrap.json": CASE | {"hidden_data": ["oracles/rows.txt"]},
            TASK: "".join(rows.splitlines(True)[2:5]),
            "src/wrap.cpp": "".join(data.splitlines(True)[2:6]),
        }
    )
    assert places(project) == [("src/wrap.cpp", 1, 4), (TASK, 1, 3)]


def test_a_header_that_only_the_oracle_includes_is_secret(project):
    project.write(
        {"oracles/hidden.cpp": '#include "h.hpp"\n', "oracles/h.hpp": HELPER, TASK: PASTE}
    )
    assert "oracles/h.hpp:2" in leaks(project)[0].message


def test_a_paste_from_another_case(project):
    add_cases(project, 20)
    project.write({"t/3.md": PASTE, "harness/system.txt": project.read("o/17.cpp")})
    found = {found.path: found.message for found in leaks(project)}
    assert found.keys() == {"t/3.md", "harness/system.txt"}
    assert "o/17.cpp" in found["harness/system.txt"]


@pytest.mark.parametrize("key", ["prompt", "visible", "sources"])
def test_a_case_that_shows_its_oracle(project, key):
    value = ["src/wrap.cpp", "./oracles/hidden.cpp"] if key == "sources" else "oracles/hidden.cpp"
    project.write({"golden/wrap.json": CASE | {key: value}})
    [found] = leaks(project)
    assert "oracles/hidden.cpp" in project.read(found.path).split("\n")[found.line - 1]
    assert f"`{key}`" in found.message


def test_an_overlap_is_allowed_for_one_file_with_a_reason(project):
    allowance = {"path": TASK, "reason": "The generator is part of the task."}
    project.write({TASK: PASTE, "golden/wrap.json": CASE | {"allow_overlap": [allowance]}})
    assert leaks(project) == []
    loaded = project.load()
    assert not find_leaks(loaded, f"Fix this.\n{PASTE}", loaded.case("wrap"))
    assert find_leaks(loaded, f"Failed:\n{CHECKS}", loaded.case("wrap"))[0].span.line == 2
    assert [found.path for found in leaks(project.write({"src/wrap.cpp": PASTE}))] == [SEEN[3]]


def test_check_fails_even_after_a_lock(project):
    project.write({TASK: CHECKS}).lock()
    done = project.evallock("check")
    assert done.returncode == 1
    assert f"{TASK}:1: oracle-leak" in done.stdout


@pytest.fixture
def comparisons(monkeypatch):
    made, real = [], comparing.find_pastes
    monkeypatch.setattr(comparing, "find_pastes", lambda *a, **k: made.append(1) or real(*a, **k))
    return made


def test_only_what_changed_is_compared_again(project, comparisons):
    add_cases(project, 40)
    project.write({TASK: PASTE})
    assert places(project) == [(TASK, 1, 4)]
    comparisons.clear()
    assert places(project) == [(TASK, 1, 4)]
    assert not comparisons
    project.write({"oracles/hidden.cpp": FILES["oracles/hidden.cpp"]})
    assert places(project) == []
    assert len(comparisons) < 10
    project.write({"o/5.cpp": ORACLE})
    assert places(project) == [(TASK, 1, 4)]


def test_a_damaged_or_unwritable_cache_changes_nothing(project, tmp_path, monkeypatch):
    add_cases(project, 20)
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    expected = places(project.write({TASK: PASTE}))
    files = list((tmp_path / "cache/checks").iterdir())
    for file in files:
        assert b"2463534242" not in file.read_bytes()
        file.write_bytes(file.read_bytes()[:20])
    assert places(project) == expected != []
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(files[0]))
    assert places(project) == expected


@pytest.mark.parametrize("path", SEEN)
def test_a_keystroke_makes_few_comparisons_and_agrees_with_check(project, comparisons, path):
    add_cases(project, 60)
    saved = project.load()
    edited = saved.with_snapshot(Overlay(saved.snapshot, {path: PASTE.encode()}))
    comparisons.clear()
    found = check_file(edited, path, History(project.path))
    assert len(comparisons) < 10
    expected = leaks(project.write({path: PASTE}))
    assert [finding for finding in found if finding.code == "oracle-leak"] == expected != []


@pytest.mark.parametrize(
    ("opening", "flags", "is_leak"),
    [
        ("#ifdef ALL", [], True),
        ("#ifdef ALL", ["-DALL"], False),
        ("#define ALL\n#if defined ALL  // Why not.", [], False),
        ("#define ALL\n#undef ALL\n#if defined(ALL)", [], True),
        ("// #define ALL\n#if ALL", [], True),
        ("#ifndef ALL\n#else", [], True),
        ("#if LEVEL > 1", ["-D", "LEVEL=1"], True),
        ("#if LEVEL > 1", ["-DLEVEL=2"], False),
        ("#if 0\n#if 1\n#endif", [], True),
        ("#if 1\n#elif 1", [], True),
        ("#if 0\n#elif !defined(ALL) \\\n && (1)", [], False),
        ("#if __cplusplus >= 201703L", [], False),
        ("#if __has_include(<span>) && defined(ALL)", [], True),
        ("#if __cplusplus >= 201703L && defined(ALL)", [], True),
        ("#ifdef _WIN32", [], True),
        ("#ifdef FROM_HEADER", [], False),
    ],
)
def test_oracle_code_behind_a_condition(project, opening, flags, is_leak):
    project.write(
        {
            "tests/visible.cpp": f"{TOP}int main() {{\n{opening}\n{CHECKS}#endif\n}}\n",
            "include/wrap.hpp": FILES["include/wrap.hpp"] + "#define FROM_HEADER\n",
            "golden/wrap.json": CASE | {"cxxflags": flags},
        }
    )
    assert bool(leaks(project)) is is_leak


@pytest.mark.parametrize(
    "dead",
    [
        HELPER,
        f"void sweep(int, int);\n{HELPER}void unused() {{ sweep(1, 0); }}\n",
        f"#if 0\n{HELPER}#endif\n",
        f"#ifdef SLOW\nTEST(Wrap, Slow) {{\n{PASTE}}}}}\n#endif\n",
        f"TEST(Wrap, DISABLED_Slow) {{\n{PASTE}}}}}\n",
        f"TEST(Wrap, Slow) {{ if (false) {{\n{PASTE}}}}}}}\n",
    ],
)
def test_code_that_the_oracle_never_runs_either_is_no_leak(project, dead):
    project.write({"tests/visible.cpp": dead + VISIBLE})
    assert leaks(project)
    project.write({"oracles/hidden.cpp": f"{dead}int main() {{\n{CHECKS}}}\n"})
    assert leaks(project) == []
    loaded = project.load()
    assert find_leaks(loaded, dead + VISIBLE, loaded.case("wrap")) == []


def test_a_change_of_flags_is_not_answered_from_the_cache(project):
    add_cases(project, 20)
    project.write({"tests/visible.cpp": f"int main() {{\n#ifdef ALL\n{CHECKS}#endif\n}}\n"})
    assert leaks(project)
    assert not leaks(project.write({"golden/wrap.json": CASE | {"cxxflags": ["-DALL"]}}))


@pytest.mark.parametrize("whole_file", [False, True])
@pytest.mark.parametrize(
    ("path", "text", "is_leak"),
    [
        (TASK, f"Try `{RIGHT}` there.", True),
        ("harness/system.txt", f"-  return index;\n+  {RIGHT}\n", True),
        ("src/wrap.cpp", f"// {RIGHT}\n", True),
        (TASK, "It has `return index;`. Return the index modulo the size.", False),
        (TASK, "int wrap(int index, int size) {\n    return index;\n}\n", False),
        ("t/0.md", RIGHT, False),
    ],
)
def test_a_paste_of_the_reference_fix(project, path, text, is_leak, whole_file):
    add_cases(project, 1)
    fixed = FILES["src/wrap.cpp"].replace("return index;", RIGHT)
    project.write(
        {
            "oracles/fix.diff": fixed if whole_file else wrap_patch(RIGHT),
            "golden/wrap.json": CASE
            | {"canaries": [{"patch": "oracles/fix.diff", "expect": "PASS"}]},
            path: project.read(path) + text,
        }
    )
    assert [found.path for found in leaks(project)] == [path] * is_leak
    loaded = project.load()
    assert find_leaks(loaded, f"Your patch has {RIGHT}", loaded.case("wrap")) == []
