"""Reading what a build asks of a compiler."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.grading.compiler.command_lines import read_command_line

VALUES = st.sampled_from(["a", "x.c", "my folder", "é", "A=-c", 'A="$ b"', "/usr/y.h"])
# Each is its words on the command line, and the flags that a compile should get for it.
OPTIONS = st.one_of(
    st.sampled_from(["-O2", "-Wall", "-std=c11", "-fPIC", "-pthread"]).map(lambda x: ([x], [x])),
    st.builds(
        lambda name, value, is_apart: (
            [name, value] if is_apart else [name + value],
            [name + value],
        ),
        st.sampled_from(["-I", "-D", "-U"]),
        VALUES,
        st.booleans(),
    ),
    st.builds(
        lambda *words: ([*words], [*words]),
        st.sampled_from(["-include", "-isystem", "-iquote", "-Xclang", "--param"]),
        VALUES,
    ),
    st.sampled_from(
        [["-lm"], ["-l", "z"], ["-L", "x.c"], ["-Wl,-z,now"], ["-Xlinker", "-E"], ["-rdynamic"]]
    ).map(lambda words: (words, [])),
)


def read(line, is_cxx=False):
    return read_command_line(line.split(), is_cxx=is_cxx)


@given(st.lists(OPTIONS, max_size=8), st.booleans(), st.booleans(), st.randoms())
def test_the_parts_may_come_in_any_order_and_spelling(options, compiles, has_rule, random):
    parts = [words for words, _ in options]
    others = [["src/a b.c"], random.choice([["-o", "out.o"], ["-oout.o"]]), *[["-c"]] * compiles]
    others += random.choice([[["-MD"], ["-MF", "a.d"]], [["-Wp,-MMD,a.d"]]]) * has_rule
    for other in others:
        parts.insert(random.randint(0, len(parts)), other)
    line = read_command_line([word for part in parts for word in part], is_cxx=False)
    assert (line.kind, line.output) == ("compile" if compiles else "link", "out.o")
    assert line.sources == [(("src/a b.c",), "c")]
    assert line.compile_flags == [flag for _, flags in options for flag in flags]
    assert line.rule_file == ("a.d" if has_rule else None)


@given(st.lists(st.text("-ocxMFDIl.,@ \n", max_size=4), max_size=6))
def test_any_words_can_be_read(words):
    line = read_command_line(words, is_cxx=False)
    assert all(source.words[0] in words for source in line.sources)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("--version", "query"),
        ("-print-prog-name=ld", "query"),
        ("-E a.c", "other"),
        ("-MM a.c", "other"),
        ("-c start.S", "other"),
        ("-x c -c -", "query"),
        ("-r a.o b.o", "other"),
        ("-x c++-header all.hpp -o all.gch", "compile"),
        ("-c a.c b.c", "compile"),
        ("a.o libb.a -o c", "link"),
        ("a.c calc.h -o c", "link"),
        ("calc.h a.c -o c", "link"),
        ("-o c -L. -lmain", "link"),
        ("-shared -o c.so -Wl,--whole-archive,b.a", "link"),
    ],
)
def test_the_kind_of_a_call(line, kind):
    assert read(line).kind == kind


def test_a_header_is_no_source_of_a_program():
    assert read("calc.h a.c b.h -o c").sources == [(("a.c",), "c")]


def test_the_language_goes_by_the_option_the_ending_and_the_compiler():
    def languages(line, is_cxx=False):
        return [source.language for source in read(line, is_cxx).sources]

    assert languages("a.c b.cc -x c++ c.c d.txt -x none e.c f.o") == ["c", *["c++"] * 3, "c"]
    assert languages("a.c -x c b.c", is_cxx=True) == ["c++", "c"]
