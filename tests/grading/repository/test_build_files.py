"""Cutting a change to a build file into edits, and merging two changes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evallock.grading import bundle_for
from evallock.grading.repository.versions import Versions
from evallock.repositories.build_edits import edits_between, with_edits, words_of_text
from tests.support import Folder
from tests.tiny_library import TinyLibrary

PIECES = ["set(", ")", "a.c", "b.c", "é", " ", "\t", "\n", "\r\n", "\r", "\f", "[", "]", ",", "\\"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
# A build file of three lists with two names each, and the places at which a name can join one.
PLACES = st.sets(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=3)


@given(TEXTS)
def test_the_words_are_the_text(text):
    assert "".join(words_of_text(text)) == text


@given(TEXTS, TEXTS, st.booleans())
def test_all_edits_give_the_new_text_in_any_order(old, new, in_lines):
    edits = edits_between(old, new, in_lines=in_lines)
    assert with_edits(old, reversed(edits)) == new
    assert bool(edits) == (old != new)


def lists(gap, **added):
    def names(number):
        for place in range(3):
            yield from (f"{x}{number}{place}.c" for x in added if (number, place) in added[x])
            yield from [f"old{number}{place}.c"] * (place < 2)

    return "".join(f"set({gap.join([f'LIST{n}', *names(n)])}{gap.strip(' ')})\n" for n in range(3))


@given(PLACES, st.sampled_from([" ", "\n  ", "\r\n  "]))
def test_each_name_that_joins_a_list_is_an_edit_of_its_own(places, gap):
    old = lists(gap)
    alone = {with_edits(old, [x]) for x in edits_between(old, lists(gap, new=places))}
    assert alone == {lists(gap, new={place}) for place in places}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    project = TinyLibrary(Folder(tmp_path_factory.mktemp("calc")), {}).with_case().load()
    bundle = bundle_for(project, project.case("mid"))
    return Versions(bundle, tmp_path_factory.mktemp("scratch")).base


@settings(max_examples=40)
@given(PLACES, PLACES, st.sampled_from([" ", "\n  ", "\r\n  "]))
def test_a_merge_keeps_the_names_that_each_side_adds(tree, ours, theirs, gap):
    texts = lists(gap), lists(gap, ours=ours), lists(gap, theirs=theirs)
    merged = tree.merged(*map(str.encode, texts), joins_words=True).decode()
    assert merged.split() == lists(gap, ours=ours, theirs=theirs).split()
