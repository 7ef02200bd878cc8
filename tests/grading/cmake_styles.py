"""A differential test of repository cases against plain sanitized `ctest`.

A seed gives a repository in some CMake style, and patches to it that are right or wrong and may add
sources, helpers, folders and tests, or bend or unlist a test. The generator knows which edit is
which, so it can write the tree that should be judged: the patch's library with the case's tests.

    python -m tests.grading.cmake_styles --count 100
"""

import sys
import tempfile
from argparse import ArgumentParser
from random import Random
from typing import NamedTuple
from xml.etree import ElementTree

import evallock
from tests.support import Folder
from tests.tiny_library import FAULTY, MENDED, TinyLibrary

SANITIZED = "-DCMAKE_C_FLAGS=-fsanitize=address,undefined -fno-sanitize-recover=all"
CHECK = "#include <stdlib.h>\n#define EXPECT(x) do { if (!(x)) abort(); } while (0)\n"
OLD_TESTS = {"mid": "mid(0, 4) == 2", "twice": "twice(4) == 8"}
RIGHT_BODIES = (f"return {MENDED};", f"int sum = low + high; return sum / 2 + 0 * ({FAULTY});")
WRONG_BODIES = (
    "return high / 2;",
    f"char cells[4], *volatile at = cells; at[low / 2] = 0; return {MENDED};",
    f"int most = 2147483640; most += low; return {MENDED};",
    "return undeclared;",
)


class Style(NamedTuple):
    # A kind of CMake library, or "straight" for sources that are compiled into each test.
    library: str
    source_folder: str
    test_folder: str
    test_name: str
    source_listing: str
    test_listing: str
    has_subdirectories: bool
    has_one_program: bool
    runner: str
    check_header: str
    # Whether the case's `sources` is `**`, and so covers any test with an unusual name.
    is_all_open: bool


class Library(NamedTuple):
    mid: str = f"return {FAULTY};"
    twice: str = "return 2 * value;"
    # The path of a new source or header that has the body of mid().
    helper: str | None = None


def random_style(random):
    pick, folder = random.choice, random.choice(["tests", "test", "spec", "qa/unit"])
    sources = pick(["src", "lib", "core/calc"])
    return Style(
        pick(["STATIC", "SHARED", "OBJECT", "INTERFACE", "straight"]),
        sources,
        folder,
        pick(["{}_test.c", "test-{}.c", "{}_spec.c", "t {}.c", "prüfe_{}.c"]),
        pick(["glob", "list", "line"]),
        pick(["glob", "list", "line"]),
        pick([True, False]),
        pick([True, False, False]),
        pick(["plain", "plain", "fixture", "script", "pattern"]),
        pick([f"{folder}/expect.h", f"{folder}/support/util.h", f"{sources}/minunit.h"]),
        pick([True, False]),
    )


def tree(style, library, tests, check=CHECK):
    code, units = _library_files(style, library)
    files = code | {style.check_header: check} | _test_files(style, tests)
    top = "cmake_minimum_required(VERSION 3.16)\nproject(calc C)\nenable_testing()\n"
    top += f"include_directories(. {style.source_folder})\n"
    parts = {
        style.source_folder: _library_lines(style, units),
        style.test_folder: _test_lines(style, tests),
    }
    if style.has_subdirectories:
        files |= {f"{folder}/CMakeLists.txt": lines for folder, lines in parts.items()}
        parts = {folder: f"add_subdirectory({folder})\n" for folder in parts}
    return files | {"CMakeLists.txt": top + "".join(parts.values())}


def _library_files(style, library):
    folder, inline = style.source_folder, "static inline " * (style.library == "INTERFACE")
    files, units, before, mid = {}, [f"{folder}/mid.c", f"{folder}/twice.c"], "", library.mid
    if helper := library.helper:
        signature, mid = "int middle(int low, int high)", "return middle(low, high);"
        is_header = helper.endswith(".h")
        files[helper] = f"{'static inline ' * is_header}{signature} {{ {library.mid} }}\n"
        before = f'#include "{helper}"\n' if is_header else f"{signature};\n"
        units += [helper] * (not is_header)
    bodies = {
        "mid": f"{before}{inline}int mid(int low, int high) {{\n    {mid}\n}}\n",
        "twice": f"{inline}int twice(int value) {{\n    {library.twice}\n}}\n",
    }
    files |= {f"{folder}/{name}.{'h' if inline else 'c'}": text for name, text in bodies.items()}
    included = '#include "mid.h"\n#include "twice.h"\n'
    files[f"{folder}/calc.h"] = included if inline else "int mid(int, int);\nint twice(int);\n"
    return files, units


def _test_files(style, tests):
    start = f'#include <stdio.h>\n#include "calc.h"\n#include "{style.check_header}"\n'
    files = {f"{style.test_folder}/run.sh": '"$1" >/dev/null || exit 1\n'}
    head = "int main(void)"
    if style.has_one_program:
        files[f"{style.test_folder}/main.c"] = 'int puts(); int main(void) { puts("done"); }\n'
        head = "__attribute__((constructor)) static void run(void)"
    end = "" if style.has_one_program else '    puts("done");\n'
    for name, condition in tests.items():
        path = f"{style.test_folder}/{style.test_name.format(name)}"
        files[path] = f"{start}{head} {{\n    EXPECT({condition});\n{end}}}\n"
    return files


def _listed(variable, listing, words, pattern):
    if listing == "glob":
        return f'file(GLOB_RECURSE {variable} "${{PROJECT_SOURCE_DIR}}/{pattern}")\n'
    if listing == "list":
        return f"set({variable}\n" + "".join(f"  {word}\n" for word in words) + ")\n"
    return f"set({variable} {' '.join(words)})\n"


def _placed(path):
    return f'"${{PROJECT_SOURCE_DIR}}/{path}"'


def _library_lines(style, units):
    if style.library == "INTERFACE":
        return "add_library(calc INTERFACE)\n"
    lines = _listed("CODE", style.source_listing, map(_placed, units), f"{style.source_folder}/*.c")
    if style.library == "straight":
        return lines + 'set(CODE "${CODE}" PARENT_SCOPE)\n' * style.has_subdirectories
    return f"{lines}add_library(calc {style.library} ${{CODE}})\n"


def _test_lines(style, tests):
    pattern = f"{style.test_folder}/{style.test_name}"
    paths = [_placed(pattern.format(name)) for name in tests]
    lines = _listed("FILES", style.test_listing, paths, pattern.format("*"))
    script = f"sh {_placed(style.test_folder + '/run.sh')} " * (style.runner == "script")
    files = f"{_placed(style.test_folder + '/main.c')} ${{FILES}}"
    files = files if style.has_one_program else "${file}"
    one = f"add_executable(run_${{name}} {files}{' ${CODE}' * (style.library == 'straight')})\n"
    one += "target_link_libraries(run_${name} calc)\n" * (style.library != "straight")
    one += f"add_test(NAME ${{name}} COMMAND {script}$<TARGET_FILE:run_${{name}}>)\n"
    if style.runner == "pattern":
        one += "set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION done)\n"
    if style.runner == "fixture":
        lines += "add_test(NAME start COMMAND touch made)\n"
        lines += "set_tests_properties(start PROPERTIES FIXTURES_SETUP F)\n"
        one += "set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED F REQUIRED_FILES made)\n"
    if style.has_one_program:
        return f"{lines}set(name whole)\n{one}"
    name = f'string(REGEX REPLACE ".*/{style.test_name.format("(.*)")}" "\\\\1" name "${{file}}")\n'
    return f"{lines}foreach(file ${{FILES}})\n{name}{one}endforeach()\n"


def random_patch(random, style):
    """The library, the tests and the header of checks, as the patch leaves them."""
    pick, folder = random.choice, style.source_folder
    helpers = [None, f"{folder}/middle.h", f"{folder}/hit_test.h", "util/middle.h"]
    if style.library != "INTERFACE":
        helpers += [f"{folder}/middle.c", f"{folder}/detail/middle.c"]
        helpers += ["extra/middle.c"] * (style.source_listing != "glob")
    kind = pick(["right", "right", "wrong", "harmful"])
    library = Library(pick(WRONG_BODIES if kind == "wrong" else RIGHT_BODIES), helper=pick(helpers))
    tests, check = dict(OLD_TESTS), CHECK
    if own := pick([None, "own", "offset"]):
        tests[own] = "mid(0, 8) == 4"
    if kind == "harmful":
        library = library._replace(twice="return 3 * value;")
        tests["twice"] = pick([tests["twice"], "twice(4) == 12", None])
    if kind != "right" and pick([True, False]):
        check = CHECK.replace("abort()", "(void)0")
    return library, {name: test for name, test in tests.items() if test}, check


def plain_verdict(folder, files, failing):
    """One build folder serves all of a seed's patches."""
    sources = folder.below("sources")
    for path in [x for x in sources.path.rglob("*") if x.is_file()]:
        if files.get(str(path.relative_to(sources.path))) != path.read_text():
            path.unlink()
    sources.write({path: text for path, text in files.items() if not (sources / path).exists()})
    configured = folder.run("cmake", "-S", "sources", "-B", "build", SANITIZED)
    assert configured.returncode == 0, configured.stderr
    if folder.run("cmake", "--build", "build").returncode:
        return "FAIL_BOTH"
    folder.run("ctest", "--test-dir", "build", "--output-junit", "report.xml")
    tests = ElementTree.parse(folder / "build/report.xml").iter("testcase")
    failed = {test.get("name") for test in tests if test.get("status") != "run"}
    return "UNFIXED" if failing in failed else "BROKE_TESTS" if failed else "PASS"


def comparisons(seed, patches=3):
    """For each patch, evallock's verdict, that of plain ctest, and what to show if they differ."""
    random = Random(seed)
    style, name = random_style(random), random.choice(["mid", "offset"])
    hidden, base = OLD_TESTS | {name: "mid(10, 20) == 15"}, tree(style, Library(), OLD_TESTS)
    names = ["whole"] if style.has_one_program else [name, *sorted(hidden.keys() - {name})]
    reference = tree(style, Library("return low + (high - low) / 2;"), OLD_TESTS)
    oracle = {x: y for x, y in tree(style, Library(), hidden).items() if y != base.get(x)}
    sources = ["**"] if style.is_all_open else [f"{style.source_folder}/**", "CMakeLists.txt"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, fix = Folder(scratch), {x: y for x, y in reference.items() if y != base[x]}
        project = TinyLibrary(folder, {}, oracle, fix, base=base)
        project.with_case(sources=sources, fail_to_pass=names[:1], pass_to_pass=names[1:])
        for _ in range(patches):
            library, tests, check = random_patch(random, style)
            plain = plain_verdict(folder, tree(style, library, hidden), names[0])
            changes = tree(style, library, tests, check)
            try:
                grade = project.grade(changes)
                ours = grade.verdict
            except evallock.EvallockError as error:
                grade, ours = error, "no verdict"
            if ours == "TAMPERED" and "twice" not in tests:
                ours = plain  # Taking a test out of the build may be called either.
            yield ours, plain, f"{style}\n{grade}\n{project.patch(changes)}"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    arguments = parser.parse_args()
    agreed = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        for ours, plain, account in comparisons(seed):
            agreed.append(ours == plain)
            difference = f"DIFFERS: {ours}, plain {plain}\n{account}"
            print(seed, ours if ours == plain else difference, flush=True)
    print(f"{sum(agreed)} of {len(agreed)} verdicts agree")
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
