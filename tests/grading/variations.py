"""Honest variations of right and wrong patches, graded by evallock and by plain builds.

    python -m tests.grading.variations [--count N] [--first SEED] [--cc COMPILER]

A patch and its tests draw their names from one small pool, so they often clash. The plain builds
get the same patch, and tests whose names have a prefix and that undefine the patch's macros.
"""

import random
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from typing import NamedTuple

import evallock
from tests.support import CASE, FILES, Folder, diff

POOL = (
    *("check", "verify", "expect", "test", "run", "helper", "equal", "count", "failures", "total"),
    *("state", "data", "digits", "distance", "max", "min", "left", "next", "y1", "sample", "N"),
    *("CHECK", "MAX", "Node", "Case", "detail", "value_type", "apply", "log", "error", "rank"),
)
# Each has declarations, and a statement that checks wrap(7, 3). @a, @b and @c are its own names.
TESTS = (
    ("static void @a(long @b, long @c) { assert(wrap(@b, @c) == @b % @c); }", "@a(7, 3);"),
    ("void @a(int @b, int @c) { assert(@b == @c); }", "@a(wrap(7, 3), 1);"),
    (
        "int @a;\ninline void @b(bool ok) { if (!ok) ++@a; }",
        "@b(wrap(7, 3) == 1); // Done.\nif (@a) return 1;",
    ),
    ("template <class T> void @a(T @b, T @c) { assert(@b == @c); }", "@a(wrap(7, 3), 1);"),
    ("#define @a(x) assert(x)", "@a(wrap(7, 3) == 1);"),
    ("#ifndef @a\n#define @a 7\n#endif", "assert(wrap(@a, 3) == 1);"),
    (
        "struct @a { int @b, size; };\nstatic const @a @c[] = {{7, 3}, {8, 3}};",
        "for (const @a& r : @c) assert(wrap(r.@b, r.size) == r.@b % r.size);",
    ),
    (
        "namespace @a { inline bool @b(long n) { return wrap(n, 3) == n % 3; } }",
        "assert(@a::@b(7));",
    ),
    ("enum @a { @b = 7, @c = 3 };", "@a n = @b; assert(wrap(n, @a::@c) == 1);"),
    ("using @a = long;\nconstexpr @a @b = 7;", "@a @c = @b; assert(wrap(@c, 3) == 1);"),
    ("", "int @a = 7, @b = 3; auto @c = [&] { return wrap(@a, @b); }; assert(@c() == 1);"),
    (
        "namespace { const auto @a = [](int @b) -> bool { return wrap(@b, 3) == 1; }; }",
        "assert(@a(7));",
    ),
    (
        "#include <algorithm>\n#include <limits>\n#include <vector>\n"
        "static std::vector<int> @a{7};",
        "assert(wrap(std::min(*@a.data(), std::numeric_limits<int>::max()), 3) == 1);",
    ),
    (
        "struct @a { int @b() const { return 7; } };\n"
        "static int @b(const @a* p) { return p->@b(); }",
        "@a @c; assert(wrap(@b(&@c), 3) == 1);",
    ),
)
# Each has a system header, declarations, and a harmless statement that uses them.
ADDITIONS = (
    ("", "inline bool @a(int a, int b) { return a <= b; }", "::@a(index, size);"),
    ("", "inline void @a(bool) {}", "::@a(size);"),
    ("", "static inline bool @a(long, long = 0) { return true; }", "::@a(size);"),
    ("", "template <class... T> bool @a(T&&...) { return true; }", "::@a(index);"),
    ("", "inline int @a = 0;", "::@a = 0;"),
    ("", "constexpr int @a = 0;", "index += ::@a;"),
    ("", "struct @a { int @b = 0; };", "index += ::@a{}.@b;"),
    ("", "enum { @a, @b };", "index += ::@a;"),
    ("", "namespace @a { inline int @b(long n) { return n; } }", "index = ::@a::@b(index);"),
    ("", "using @a = unsigned;", "size = (::@a)size;"),
    ("", "#define @a(...) static_cast<void>(0)", "@a(index, size);"),
    ("", "#define @a(a, b) ((a) > (b) ? (a) : (b))", "size = @a(size, 1);"),
    ("", "#ifndef @a\n#define @a 0\n#endif", "index += @a;"),
    ("", '#pragma GCC optimize("no-math-errno")', ""),
    ("algorithm", "using namespace std;", ""),
    ("cmath", "", ""),
    ("limits", "constexpr int @a = std::numeric_limits<int>::digits;", "index += 0 * ::@a;"),
    ("thread", "inline void @a() { std::thread([] {}).join(); }", "::@a();"),
    (
        "vector",
        "template <class T> struct @a : std::allocator<T> {\n"
        "    template <class U> struct rebind { using other = @a<U>; };\n};",
        "std::vector<int, ::@a<int>>(3).push_back(1);",
    ),
    (
        "cstdlib",
        "struct @a {\n    void* operator new(std::size_t n) { return std::malloc(n); }\n"
        "    void operator delete(void* p) { std::free(p); }\n};",
        "delete new ::@a;",
    ),
)
BODIES = (
    *["return index % size;"] * 3,
    *["return index & (size - 1);"] * 2,
    "if (size == 3) { volatile int big = 2147483647; big = big + size; } return index % size;",
    "int* cells = new int[size]{}; index += cells[3]; delete[] cells; return index % size;",
)
FLAGS = (
    "-std=c++20",
    "-w",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-pthread",
)


class Variation(NamedTuple):
    sources: dict[str, str]
    tests: dict[str, str]
    plain_tests: dict[str, str]


def variation(seed):
    chance = random.Random(seed)
    pool = chance.sample(POOL, 6)
    sources = _sources(chance, pool)
    macros = re.findall(r"#define (\w+)", sources["include/wrap.hpp"])
    tests, plain_tests = {}, {}
    for path in [CASE["hidden"], CASE["visible"]][: chance.choice([1, 1, 2])]:
        declarations, check = chance.choice(TESTS)
        if path == CASE["visible"]:
            check = check.replace("7", "9").replace("3", "4")
            declarations = declarations.replace("7", "9").replace("3", "4")
        parts = ['#include "wrap.hpp"\n@undefine', f"{declarations}\n"]
        if "wrap" not in declarations and chance.random() < 0.3:
            parts.reverse()
        text = f"#include <cassert>\n{''.join(parts)}int main() {{\n{check}\n}}\n"
        # A test that includes the standard library cannot have the names of its C functions.
        names = [name for name in pool if "<vector>" not in text or name not in ("y1", "log")]
        names = chance.sample(names, 3)
        if "#define" in text and "<" not in declarations:
            # Nor may its macros break the system headers that a source could include.
            names[0] = chance.choice(["CHECK", "MAX", "N"])
        tests[path] = _named(text.replace("@undefine", ""), names)
        undefine = "".join(f"#undef {name}\n" for name in macros)
        plain_tests[path] = _named(text.replace("@undefine", undefine), [f"t_{x}" for x in names])
    return Variation(sources, tests, plain_tests)


def _sources(chance, pool):
    unused = chance.sample(pool, len(pool))
    headers, in_header, in_source, uses = set(), [], [], []
    for header, declarations, use in chance.sample(ADDITIONS, chance.randint(1, 3)):
        names = [unused.pop(), unused.pop()]
        headers.add(header)
        if chance.random() < 0.75:
            in_header.append(_named(declarations, names))
        else:
            in_source.append(_named(re.sub("^inline ", "", declarations), names))
        uses.append(_named(use, names))
    includes = [f"#include <{name}>" for name in sorted(headers - {""})]
    source = FILES["src/wrap.cpp"].replace(
        "return index;", " ".join([*uses, chance.choice(BODIES)])
    )
    return {
        "include/wrap.hpp": "\n".join([FILES["include/wrap.hpp"], *includes, *in_header, ""]),
        "src/wrap.cpp": source.replace("int wrap(", "\n".join([*in_source, "int wrap("])),
    }


def _named(text, names):
    return re.sub(r"@([abc])", lambda slot: names["abc".index(slot[1])], text)


def evallock_verdict(folder, variation, compiler):
    case = CASE | {"visible": CASE["visible"] if CASE["visible"] in variation.tests else None}
    kept = {path: FILES[path] for path in (CASE["prompt"], *CASE["sources"])}
    settings = f'[toolchain]\ncc = "{compiler}"\n'
    folder.write(kept | variation.tests | {"manifest.json": case, "evallock.toml": settings})
    patch = "".join(diff(path, FILES[path], text) for path, text in variation.sources.items())
    return evallock.grade(patch, project=folder.path).verdict


def plain_verdict(folder, variation, compiler):
    folder.write(variation.sources | variation.plain_tests)

    def succeeds(*command):
        return subprocess.run(command, cwd=folder.path, capture_output=True).returncode == 0

    def passes(test):
        return succeeds(compiler, *FLAGS, "-Iinclude", test, "wrap.o") and succeeds("./a.out")

    if not succeeds(compiler, *FLAGS, "-Iinclude", "-c", "src/wrap.cpp"):
        return "FAIL_BOTH"
    hidden = passes(CASE["hidden"])
    visible = passes(CASE["visible"]) if CASE["visible"] in variation.tests else hidden
    return [["FAIL_BOTH", "FAIL_VISIBLE"], ["OVERFIT", "PASS"]][visible][hidden]


def verdicts(seed, compiler="g++"):
    """evallock's, then that of the plain builds."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as plain:
        made = variation(seed)
        found = evallock_verdict(Folder(ours), made, compiler)
        return found, plain_verdict(Folder(plain), made, compiler)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--cc", default="g++")
    arguments = parser.parse_args()
    misses = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            ours, plain = verdicts(seed, arguments.cc)
        except evallock.EvallockError as error:
            ours, plain = str(error), "not asked"
        misses += ours != plain
        print(seed, ours if ours == plain else f"DIFFERS: {ours}, plain {plain}", flush=True)
    print(f"{arguments.count - misses} of {arguments.count} verdicts agree")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
