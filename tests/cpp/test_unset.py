"""Which patches pay for Valgrind."""

import pytest

from evallock.cpp.unset import may_read_unset

FUNCTION = "int f(int x) {{\n    {}\n}}\n"
COULD = [
    "int y; return y;",
    "int y; if (x) y = 1; return y;",
    "int y; if (x) { y = 1; } return y;",
    "int y; y = y + 1; return y;",
    "int y; y += x; return y;",
    "int y; while (x--) y = x; return y;",
    "int y; x && (y = 1); return y;",
    "int y; switch (x) { case 1: y = 1; case 2: return y; } return 0;",
    "int y; if (x) goto out; y = 1; out: return y;",
    "int y; read(&y); return y;",
    "int a = 0, b; return a + b;",
    "int a,b=0; return a + b;",
    "int y[4]; y[0] = 1; return y[x];",
    "char* p; return *p;",
    "unsigned long long y; return y;",
    "struct point p; p.x = 1; return p.y;",
    "std::array<int, 3> a; return a[x];",
    "std::pair<int, int>* p; return p->first;",
    "int (*call)(int); return call(x);",
    "int (*rows)[3]; return rows[0][x];",
    "for (int i; i < x; ++i) g(); return 0;",
    "int y = y + x; return y;",
    "int* p = malloc(4); return *p;",
    "int* p = xrealloc(q, 8); return p[1];",
    "int* p = new int; return *p;",
    "int* p = new int[x]; return p[0];",
    "auto* p = new (std::nothrow) int[x]; return p[0];",
    "auto p = std::make_unique_for_overwrite<int[]>(3); return p[0];",
    "struct { int a; } s; return s.a;",
]
COULD_NOT = [
    "return x + 1;",
    "int size = list.size; int* p = (int*)calloc(1, sizeof *p); return size;",
    "int helper(int); return helper(x);",
    "int new_size = x; return renew(new_size, x);",
    "int y = x; return y;",
    "int y{}; return y;",
    "int y[4] = {0}; return y[x];",
    "int y; y = x; return y;",
    "int i; for (i = 0; i < x; ++i) g(i); return i;",
    "int y; if (x) { y = 1; return y; } return 0;",
    "static int y; return y;",
    "extern int y; return y;",
    "int unused; return x;",
    "std::string s; return s.size();",
    "std::vector<int> v; return v.size();",
    "int* p = calloc(1, 4); return *p;",
    "int* p = new int(3); return *p;",
    "int* p = new int[x](); return *p;",
    "/* int y; malloc(1) */ return x;",
    "for (int v : list) x += v; return x;",
]
CLASS = "struct S {{\n    {}\n    int get() {{ return {}; }}\n}};\n"


@pytest.mark.parametrize("body", COULD + COULD_NOT)
def test_a_new_body(body):
    assert may_read_unset(FUNCTION.format("return 0;"), FUNCTION.format(body)) == (body in COULD)


@pytest.mark.parametrize(
    ("old", "new", "could"),
    [
        ("int y;\ny = 0;\nreturn y;", "int y;\nreturn y;", True),
        ("int y = 0;\nreturn y;", "int y;\nreturn y;", True),
        ("int y;\ng(&y);\nreturn y;", "int y;\nif (x)\ng(&y);\nreturn y;", True),
        ("int y;\ng(&y);\nreturn y;", "int y;\n  g(&y); // Sets it.\nreturn y;", False),
        (
            "int* p = malloc(4);\n*p = 0;\nreturn *p;",
            "int* p = malloc(4);\nif (x) *p = 0;\nreturn *p;",
            True,
        ),
    ],
)
def test_an_edit_to_a_body(old, new, could):
    assert may_read_unset(FUNCTION.format(old), FUNCTION.format(new)) == could


def test_a_function_that_the_patch_leaves_alone_costs_nothing():
    other = "int g(void) {\n    int y; int* p = malloc(4); h(&y, p);\n    return y;\n}\n\n"
    old, new = (other + FUNCTION.format(f"return {x};") for x in "01")
    assert not may_read_unset(old, new)


@pytest.mark.parametrize(
    ("members", "could"),
    [
        ("int count;", True),
        ("int count : 3;", True),
        ("int count; S() {}", True),
        ("int count = 0;", False),
        ("int count{};", False),
        ("static int count;", False),
        ("std::string count;", False),
    ],
)
def test_a_new_member(members, could):
    assert may_read_unset(CLASS.format("", 0), CLASS.format(members, "count")) == could


def test_a_member_that_another_file_declares():
    old, new = (f"int S::get() {{\n    return {x};\n}}\n" for x in ("0", "count"))
    assert may_read_unset(old, new, ["struct S { int count; int get(); };"])
    assert not may_read_unset(old, new, ["struct S { int count = 0; int get(); };"])


def test_a_member_of_a_plain_struct_counts_only_if_it_is_no_longer_set():
    others = ["struct S { int count; };"]
    old = "int get(S s) {\n    s.count = 1;\n    return s.count;\n}\n"
    assert not may_read_unset(old, old.replace("return s.count", "return s.count + 1"), others)
    assert may_read_unset(old, old.replace("    s.count = 1;\n", ""), others)
