import pytest

from evallock.cpp.interface import declared_in
from evallock.project.needs import needs_text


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
    text = needs_text(["Pool"], {"pool.h": code}, {"size", "secret"})
    assert "namespace n {\n  class Pool {\n  public:\n    Pool();\n    int size();\n  };\n}" in text
