import pytest

from evallock.cpp.interface import declared_in
from evallock.project.needs import brought_in, needs_text


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("API(void)\nf(int most);", "API(void) f(int most);"),
        ("LIB_INLINE\nvoid\nf(float x) { secret(x); };", "void f(float x);"),
        ("A_B\ntemplate <int N = 1>\na::b f() { x; }", "template <int N = 1> a::b f();"),
        ("struct f { f(int x) : a{secret}, b(secret) { secret(); } };", "f(int x);"),
        ("struct A { bool operator==(A) { secret; } int f = secret(1); };", "int f;"),
        ("const auto f = [](int x) { return secret; };", "const auto f;"),
        ("typedef int (*f)(void *user);", "typedef int (*f)(void *user);"),
        ("typedef enum { OLD, f = 1 << 2 } kind;", "f = 1 << 2,"),
        ("#define f(x) secret(x)", "#define f(x) /* ... */"),
    ],
)  # fmt: skip
def test_a_declaration_comes_without_its_body(code, text):
    assert [x.text for x in declared_in(code) if x.name == "f" and x.text] == [text]


def test_a_new_class_comes_with_the_public_members_that_tests_use():
    code = "namespace n { class Pool { int secret; public: Pool(); int size(); void spare(); }; }"
    text = needs_text(["Pool"], brought_in({}, {"pool.h": code}), {"size", "secret"})
    assert "namespace n {\n  class Pool {\n  public:\n    Pool();\n    int size();\n  };\n}" in text


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("LIB_BEGIN_NAMESPACE", "LIB_END_NAMESPACE"),
        ("NAMESPACE_BEGIN(lib)", "NAMESPACE_END(lib)"),
        ("struct alignas(8) Pool {", "};"),
        ('struct __attribute__((visibility("default"))) Pool : Base {', "};"),
    ],
)
def test_a_declaration_comes_in_its_scope_however_that_opens(opening, closing):
    code = f"{opening}\nint size();\n{closing}\nint spare();\n"
    text = needs_text(["size", "spare"], brought_in({}, {"pool.h": code}))
    assert f"{opening}\n  int size();\n{closing}\nint spare();\n" in text


def test_an_old_member_of_the_same_name_does_not_stand_for_the_new_ones():
    old = {"a.h": "struct A { int size(); };"}
    new = {x: f"struct {x[0].upper()} {{ int size(); }};" for x in ("a.h", "b.h", "c.h")}
    text = needs_text(["size"], brought_in(old, new))
    assert "struct B {" in text and "struct C {" in text and "struct A" not in text
