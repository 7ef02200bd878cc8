"""What C++ text declares."""

import subprocess
import sys

import pytest

from evallock.cpp.syntax import declarations

DECLARED = {
    "int f(int); int *g() { int local; }": ["prototype f file", "function g file"],
    "static int a = 1, b[2]{}, (*c)(int);": [f"variable {name} file" for name in "abc"],
    "constexpr int a = 1; const char* b;": ["constant a file", "constant b file"],
    "template <class T> T& A<T>::at(int) {}": ["function A<T>::at file"],
    "namespace { namespace a::b { void f() {} } }": ["function f namespace"],
    'extern "C" {\n#ifdef X\nvoid f();\n#else\nint g;\n#endif\n}': [
        "prototype f file",
        "variable g file",
    ],
    "struct A : B { A() : n{1} {} ~A(); int n; } a;": [
        *("type A file", "function A type", "prototype ~A type", "variable n type"),
        "variable a file",
    ],
    "struct A { bool operator==(A); operator bool() const { return 1; } };": [
        *("type A file", "prototype operator== type", "function operator bool type"),
    ],
    "class API Stack {\n public:\n  int pop();\n};": ["type Stack file", "prototype pop type"],
    "BEGIN_LIBRARY\nnamespace detail {\nint f() { return 1; }\n}": ["function f namespace"],
    "TEST(Stack, Pops) { int n; }": ["function TEST file"],
    "using A = int; typedef int B; struct C; // int d;": [],
}


@pytest.mark.parametrize("text", DECLARED)
def test_declarations(text):
    assert [f"{x.kind} {x.name} {x.scope}" for x in declarations(text)] == DECLARED[text]


def test_offsets_count_characters():
    function = 'template <class T>\nT f() { return "é"; }'
    text = f"// café \udce9\n{function}\n// end\n"
    [found] = declarations(text)
    assert (text[found.start : found.end], text[found.name_start]) == (function, "f")


def test_deep_nesting_is_no_crash():
    assert declarations("namespace a {" * 3000 + "int x;" + "}" * 3000)[0].name == "x"


def test_the_parser_is_loaded_only_when_it_is_used():
    script = "import sys, evallock.cpp.syntax; print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
