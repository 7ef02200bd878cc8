import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.experiments.sampling.sentences import (
    changed_sentences,
    lines_of,
    partly_made,
    split_sentences,
    words_of,
)
from evallock.runs.wording import PromptEdit
from evallock.text.hunks import apply_hunks, hunks_between

PIECES = ["Be brief.", "Be kind!", "e.g.", "1.", "use it", "{{ x }}", " ", " ", "\n", "\n", "é"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def edits(old, new):
    return [PromptEdit("p", hunk) for hunk in hunks_between(old, new)]


def alone(old, new):
    """Each sentence's line and words, and the text with only that one changed."""
    [edit] = edits(old, new)
    return [
        (
            lines_of(edit.hunk, [sentence]).line,
            words_of(edit.hunk, [sentence])[1],
            apply_hunks(old, [partly_made(edit, [sentence]).hunk]),
        )
        for sentence in changed_sentences([edit])
    ]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Be brief. ", "Use v1.2, e.g. here! ", "Why?\n"],
        ["1. Read it.\n", "- no stop\n", "- none here\n\n", "End"],
        ["This sentence is long enough to have been wrapped by an editor at\nits margin. ", "Go."],
        ["短く。", "丁寧に。"],
    ],
)
def test_where_sentences_end(sentences):
    assert split_sentences("".join(sentences)) == sentences


def test_neighbouring_lines():
    assert alone("Top.\nBe brief.\nYou should go.\n", "Top.\nBe terse.\nYou must go.\n") == [
        (2, "Be terse.", "Top.\nBe terse.\nYou should go.\n"),
        (3, "You must go.", "Top.\nBe brief.\nYou must go.\n"),
    ]


def test_sentences_added_to_a_line_leave_the_next_line_alone():
    assert alone("A.\nZ.\n", "A. B. C.\nZ.\n") == [
        (1, "B.", "A. B.\nZ.\n"),
        (1, "C.", "A.\nC.\nZ.\n"),
    ]


def test_a_rewrite_goes_with_the_sentence_that_it_looks_like():
    assert alone("Never guess. You should use it.\n", "You must use it.\n") == [
        (1, "", "You should use it.\n"),
        (1, "You must use it.", "Never guess. You must use it.\n"),
    ]


@given(texts, texts)
def test_all_the_sentences_make_the_edit_and_none_make_nothing(old, new):
    for edit in edits(old, new):
        sentences = changed_sentences([edit])
        assert sentences
        assert partly_made(edit, sentences) == edit
        assert partly_made(edit, []).hunk.new == edit.hunk.old
