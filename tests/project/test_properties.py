"""Hashing, hunks, positions and globs, on generated input."""

import json
import tomllib
from codecs import BOM_UTF8
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from evallock.checks import check_project
from evallock.lock.hashes import content_matches
from evallock.lock.history import History
from evallock.project import Case, Overlay, WorkingTree, load_project
from evallock.project.globs import expand_glob, glob_pattern
from evallock.project.lockfile import Lock
from evallock.project.paths import inside_project
from evallock.project.positions import json_span, toml_span
from evallock.text import decode, encode, normalize, sha256, split_lines
from evallock.text.hunks import apply_hunks, hunks_between
from tests.support import CASE, FILES, LOCK

NOWHERE = Path(__file__).parent / "nowhere"
texts = st.lists(st.sampled_from(["a\n", "b\n", "\n", " a\n", "é\x0c\u2028\n", "c"])).map("".join)
scalars = (
    st.none() | st.booleans() | st.integers() | st.text('aé😀"\\,:{[/. \n\0\ud800', max_size=4)
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text('ké"}', max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


def in_memory(files):
    return Overlay(WorkingTree(NOWHERE), {path: encode(text) for path, text in files.items()})


def covered(text, span):
    lines = text.split("\n")[span.line - 1 : span.end_line]
    lines[-1] = lines[-1][: span.end_column - 1]
    return "\n".join(lines)[span.column - 1 :]


def places(value, where=()):
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*where, step), member
            yield from places(member, (*where, step))


@given(texts, st.booleans(), st.booleans())
def test_a_bom_and_crlf_do_not_count(text, bom, crlf):
    saved = BOM_UTF8 * bom + encode(text.replace("\n", "\r\n") if crlf else text)
    assert normalize(saved) == encode(text)
    assert content_matches(encode(text), sha256(saved).upper())


@given(texts, st.sampled_from([" ", "\t", "\n", "\r", "\ufeff"]), st.data())
def test_all_other_whitespace_counts(text, space, data):
    at = data.draw(st.integers(0, len(text)))
    edited = f"x{text[:at]}{space}.{text[at:]}"
    assert normalize(encode(edited)) == encode(edited)


@given(st.binary())
def test_any_bytes_survive_being_text(content):
    assert encode("".join(split_lines(decode(content)))) == content
    assert normalize(content + b"\0\r\n") == content + b"\0\r\n"


@given(texts, texts, st.data())
def test_hunks_say_where_they_are_and_apply_in_any_subset(old, new, data):
    hunks = hunks_between(old, new)
    assert apply_hunks(old, hunks) == new
    for hunk in hunks:
        assert hunk.old != hunk.new
        assert tuple(split_lines(new)[hunk.line - 1 :][: len(hunk.new)]) == hunk.new
        assert tuple(split_lines(old)[hunk.old_line - 1 :][: len(hunk.old)]) == hunk.old
    chosen = [hunk for hunk in hunks if data.draw(st.booleans())]
    growth = sum(len("".join(hunk.new)) - len("".join(hunk.old)) for hunk in chosen)
    assert len(apply_hunks(old, chosen)) == len(old) + growth


def test_a_blank_line_parts_hunks_in_a_long_file():
    old = "".join(f"rule {n}\n\n" for n in range(200))
    new = old
    for number in (0, 100, 101, 199):
        new = new.replace(f"rule {number}\n", f"law {number}\n")
    assert [hunk.line for hunk in hunks_between(old, new)] == [1, 201, 203, 399]


@given(values, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_a_json_span_covers_its_value_or_key(value, indent, ascii_only):
    text = json.dumps(value, indent=indent, ensure_ascii=ascii_only)
    for where, member in places(value):
        assert json.loads(covered(text, json_span(text, where))) == member
        if isinstance(where[-1], str):
            assert json.loads(covered(text, json_span(text, where, key=True))) == where[-1]


@given(values, st.data())
def test_a_span_in_broken_json_stays_within_it(value, data):
    text = json.dumps(value, indent=1)
    text = text[: data.draw(st.integers(0, len(text)))]
    for where, _ in places(value):
        span = json_span(text, where)
        assert 1 <= span.line <= span.end_line <= text.count("\n") + 1


_keys = st.sampled_from(["a", "b", "c d", "é"])
_toml_values = st.sampled_from([1, "# '''", "\na = 1\n[b]\n", ["a = 1", "[a]"]])


@given(st.dictionaries(_keys, st.dictionaries(_keys, _toml_values)))
def test_a_toml_span_is_the_line_that_sets_its_key(tables):
    text = tomli_w.dumps(tables, multiline_strings=True)
    for table, members in tables.items():
        for key in members:
            span = toml_span(text, (table, key))
            assert covered(text, span).strip('"') == key
            before = tomllib.loads("\n".join(text.split("\n")[: span.line - 1]))
            assert list(before)[-1] == table and key not in before[table]


_names = st.text("ab", min_size=1, max_size=2)
_parts = st.sampled_from(["a", "b", "ab", "*", "a*", "?", "[ab]", "[!a]", "**"])


def glob_names(parts, names):
    if not parts:
        return True
    if parts[0] == "**":
        return any(glob_names(parts[1:], names[skip:]) for skip in range(len(names)))
    return bool(names) and fnmatchcase(names[0], parts[0]) and glob_names(parts[1:], names[1:])


@given(st.lists(_parts, min_size=1, max_size=3), st.lists(st.tuples(_names, _names, _names)))
def test_globs_agree_with_matching_name_by_name(parts, files):
    glob = "/".join(parts)
    expected = sorted({"/".join(names) for names in files if glob_names(parts, names)})
    paths = sorted({"/".join(names) for names in files})
    assert list(filter(glob_pattern([glob]).match, paths)) == expected
    assert sorted(expand_glob(in_memory(dict.fromkeys(paths, "")), glob)) == expected


@given(st.text("a./\\:\0", max_size=8))
def test_a_path_inside_the_project_is_normal_and_stays_inside(written):
    if (path := inside_project(written)) is not None:
        assert inside_project(path) == path
        assert ".." not in path.split("/") and not path.startswith("/") and "\0" not in path


@pytest.mark.parametrize(
    ("path", "start", "keys"),
    [("golden/wrap.json", CASE, Case.__struct_fields__), (LOCK, {}, Lock.__struct_fields__)],
)
@settings(max_examples=200)
@given(data=st.data())
def test_any_json_gives_findings_and_never_an_exception(path, start, keys, data):
    value = start | data.draw(
        st.dictionaries(st.sampled_from([*keys, "\ud800"]), values, max_size=2)
    )
    files = FILES | {LOCK: "{}", path: json.dumps(value, indent=1)}
    for finding in check_project(load_project(in_memory(files)), History(NOWHERE)):
        assert 1 <= finding.line <= files[finding.path].count("\n") + 1
