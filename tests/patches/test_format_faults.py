"""A fault of format is repaired or refused. It never reaches the compiler, or loses an edit."""

import html
import json
import random
import sys
from contextlib import suppress
from textwrap import indent

import pytest

from evallock.patches import BadPatch, apply_reply, unified_diff
from evallock.patches.apply.line_index import LineIndex
from evallock.verdicts import Outcome
from tests.patches.test_replies import (
    CPP,
    DIFF,
    FIXED,
    FIXED_HEADER,
    HEADER,
    HEADER_DIFF,
    HPP,
    NAMES,
    SEARCH,
    SOURCE,
    SOURCES,
    apply,
    each,
    envelope,
    fence,
    search,
)

OLD, NEW = "  count_ += 2;\n", "  count_ += 1;\n"
SHORT = f"{NAMES}@@ -6 +6 @@\n-{OLD}+{NEW}"
GIT = f"diff --git a/{CPP} b/{CPP}\n{SHORT}"
FORMS = {"diff": SHORT, "git": GIT, "fence": fence(DIFF), "search": SEARCH, "whole": FIXED}
FORMS |= {
    "open fence": f"```cpp\n{FIXED}",
    "envelope": envelope(f"*** Update File: {CPP}\n{SHORT}"),
}
TOKENS = ["<|im_end|>", "<|endoftext|>", "</s>", "<end_of_turn>", "<|eot_id|><|end_of_text|>"]
TOKENS += ["<\uff5cend▁of▁sentence\uff5c>", "<|im_end|>\n<|im_start|>user\nThanks"]


@each(FORMS)
@pytest.mark.parametrize("token", TOKENS)
def test_an_end_token_is_not_code(reply, token):
    for text in (reply + token, reply.rstrip() + token, reply.rstrip() + token + "\n"):
        if "Thanks" in token and reply.startswith("```cpp"):
            with pytest.raises(BadPatch):
                apply(text)
        else:
            assert apply(text).files == {CPP: FIXED}


@each(FORMS)
@pytest.mark.parametrize("tag", ["patch", "answer", "my_fix"])
def test_a_closing_tag_is_not_code(reply, tag):
    if reply.startswith("```cpp") or (tag == "my_fix" and "End Patch" in reply):
        reply += "```\n" if "```" in reply else "\n;"
    assert apply(f"<{tag}>\n{reply.rstrip()}</{tag}>").files == {CPP: FIXED}


def numbered(text, gutter, start=1):
    return "".join(gutter.format(*x) for x in enumerate(text.splitlines(keepends=True), start))


@pytest.mark.parametrize(
    "gutter", ["{} | {}", "{:>4}: {}", "{:>6}\t{}", "{:>3}→{}", "{}. {}", "[{}] {}", "Line {}: {}"]
)
def test_line_numbers_are_removed(gutter):
    old, new = (numbered(line, gutter, 6) for line in (OLD, NEW))
    whole = fence(numbered(FIXED, gutter), "cpp")
    in_diff = f"diff --git a/{CPP} b/{CPP}\n{NAMES}@@ -6 +6 @@\n-{OLD}+{new}"
    for reply in (whole, f"{CPP}\n{whole}", search(OLD, new), search(old, new), in_diff):
        assert apply(reply).files == {CPP: FIXED}
        assert apply(fence(HEADER_DIFF) + reply).files == {CPP: FIXED, HPP: FIXED_HEADER}


def test_html_entities_are_unescaped():
    line = '  count_ += int{value < 0 && "&lt;"[0] > 0};\n'
    text, escaped = SOURCE.replace(OLD, line), html.escape(line)
    replies = [fence(html.escape(text), "cpp"), search(OLD, escaped), GIT.replace(NEW, escaped)]
    assert [apply(reply).files for reply in replies] == [{CPP: text}] * 3
    assert apply(html.escape(HEADER_DIFF)).files == {HPP: FIXED_HEADER}


def test_no_break_spaces_in_an_indent_become_spaces():
    assert apply(fence(FIXED.replace("  ", "\xa0 "), "cpp")).files == {CPP: FIXED}


@pytest.mark.parametrize(
    "line",
    [
        "  count_ += value &lt; 0 && value < 9;",
        "  count_ += 1;</replace>",
        "  count_ += 1;\\n  count_ += 0;",
        "  log(\u201cadded\u201d);",
        "  count_ += 1;\n7 | count_ += 0;",
        "+  count_ += 1;",
        "```cpp\n  count_ += 1;",
        "  count_ += 1;\nThis now counts by one.",
        "  count_ += 1;\n  ...",
        "  count_ += value \\u003c 0;",
        "  count\\_ += 1;",
        "  count_ += 1;<br>",
        "  **count_ += 1;**",
        "  count_ += 1;  <-- fixed",
        "  count_ \u2212= 1\uff1b",
        "  count_ += 1;\n[END OF FILE]",
    ],
)
def test_other_text_that_is_not_code_is_refused(line):
    with pytest.raises(BadPatch):
        apply(search(OLD, f"{line}\n"))


@pytest.mark.parametrize(
    "code",
    [
        '  log("<|endoftext|> &lt; </s> `x`\\n");',
        "  // a &lt; b, <|im_end|> and </b>",
        "  float amp = 1, *p = &amp;",
        "  int flags =\n      8 | value;",
        "  int table[] = {\n    1 | 2,\n    2 | 4};",
        "  for (int i = 9;\n       0 < i; --i) {}",
        "  int größe = 1, *p = &größe, **q = &p; **q = 2;",
        "  int pick = value ?\n    1 : 0;",
        "  int sum = Wide{1}\n      + value;",
        '  auto page = R"(\n1 | a &amp; b\n</p>\n...\nThis is a whole sentence.\n)";',
        "#if 0\nThis is how it used to be.\n#endif",
        "#define TWICE(x) \\\n  2 * x",
        "  try {} catch (\n    ...\n  ) {}",
        "/*\nCounting\n=======\n*/",
        "  // The rest of the function stays the same.",
        "  // ... and then count it.",
    ],
)
def test_code_that_only_looks_like_a_fault_is_kept(code):
    text = FIXED.replace(NEW, f"{code}\n{NEW}")
    replies = [
        fence(text, "cpp"),
        search(OLD, f"{code}\n{NEW}"),
        unified_diff(SOURCES, {CPP: text}),
    ]
    assert [apply(reply).files for reply in replies] == [{CPP: text}] * 3


REMARKS = [
    "// ... rest unchanged ...",
    "// (keep the other member functions as they are)",
    "/* existing code */",
    "// ...",
    "// 其余代码保持不变",
    "// 残りは変更なし",
    "// остальной код без изменений",
    "// el resto del código sin cambios",
    "// der Rest bleibt unverändert",
    "// reszta pozostaje taka sama",
    "// phần còn lại giữ nguyên",
    "// see above",
    "[rest of the code unchanged]",
    "# ... other methods ...",
]


@pytest.mark.parametrize("remark", REMARKS)
def test_a_remark_in_place_of_code_is_refused(remark):
    extra = "int Stack::top() {\n  return 0;\n}\n\nint Stack::size() {\n  return 9;\n}\n"
    sources = {CPP: f"{SOURCE}\n{extra}", HPP: HEADER.replace("pop();", "pop(), top(), size();")}
    whole = f"{FIXED}\n{extra.partition('int Stack::size')[0]}{remark}\n"
    replies = [
        f"{CPP}\n{fence(whole, 'cpp')}",
        f"<write_to_file><path>{CPP}</path><content>\n{whole}</content></write_to_file>",
        search("  int count_;\n", f"  {remark}\n") + SEARCH,
    ]
    for reply in replies:
        with pytest.raises(BadPatch, match="leaves out"):
            apply(reply, sources)
    try:
        in_body = apply(search(f"{OLD}  return count_;\n", f"{NEW}  {remark}\n"))
        message = in_body.doubt_about(Outcome("fail", "ubsan")).message
    except BadPatch as refusal:
        message = str(refusal)
    assert "leaves out" in message


def test_a_remark_is_refused_in_a_diff_and_in_a_build_file():
    with pytest.raises(BadPatch, match="leaves out"):
        apply(GIT.replace(NEW, "  // ... rest of the function unchanged\n"))
    build = "project(x)\nadd_library(x a.cpp)\nenable_testing()\nadd_test(t t)\n"
    with pytest.raises(BadPatch, match="leaves out"):
        apply(search(build, "project(y)\n# ... rest of the file\n"), {"CMakeLists.txt": build})


@pytest.mark.parametrize(
    "remark",
    ["// The caller counts now.", "// count_ is unchanged here", "// 不再计数", "// Keep it."],
)
def test_a_remark_on_code_that_was_removed_on_purpose_is_kept(remark):
    text = SOURCE.replace(OLD, f"  {remark}\n")
    replies = [fence(text, "cpp"), search(OLD, f"  {remark}\n"), unified_diff(SOURCES, {CPP: text})]
    assert [apply(reply).files for reply in replies] == [{CPP: text}] * 3


def test_a_function_may_move_to_the_header_and_leave_a_remark():
    text = FIXED.partition("int Stack::pop")[0] + "// Siehe Header.\n"
    header = HEADER.replace("pop();", "pop() { return --count_; }")
    reply = search(SOURCE, text) + search(HEADER, header)
    assert apply(reply).files == {CPP: text, HPP: header}


LONGER = SOURCE.replace(OLD, "  if (value > 0) {\n    count_ += std::min(value, 1);\n  }\n")
TO_CUT = {
    "git": unified_diff(SOURCES, {CPP: LONGER}),
    "no context": GIT.replace(NEW, "  count_ += std::min(value, 1);\n"),
    "no numbers": f"{NAMES}@@ @@\n-{OLD}+  count_ += std::min(value, 1);\n",
    "fence": fence(unified_diff(SOURCES, {CPP: LONGER})),
    "search": f"{CPP}\n{SEARCH}",
    "envelope": FORMS["envelope"],
    "whole": f"{CPP}\n{fence(LONGER, 'cpp')}",
}


@each(TO_CUT)
def test_a_reply_that_is_cut_anywhere_is_whole_or_refused(reply):
    whole = apply(reply).files
    for end in range(len(reply)):
        last = reply[:end].rstrip("\n").rpartition("\n")[2]
        # Without counts, what is left may be a true diff that only removes a line.
        if not (last.startswith("-") and "@@ @@" in reply):
            with suppress(BadPatch):
                assert apply(reply[:end]).files == whole, reply[:end]


def test_a_cut_diff_is_refused_though_a_newline_was_added():
    for last in ("+  if (val", "+  if (value > 0)", "+  if (value > 0) {", "+    count_ += st"):
        with pytest.raises(BadPatch, match="cut off"):
            apply(TO_CUT["git"].partition(last)[0] + f"{last}\n")


@each(
    {
        "context diff": f"*** {CPP}\n--- {CPP}\n"
        f"***************\n*** 6 ****\n! {OLD}--- 6 ----\n! {NEW}",
        "normal diff": f"6c6\n< {OLD}---\n> {NEW}",
        "conflict markers": fence(f"<<<<<<< HEAD\n{OLD}=======\n{NEW}>>>>>>> fix\n", ""),
        "labels": f"FIND:\n{OLD}REPLACE WITH:\n{NEW}",
        "tags": f"<old>{OLD}</old>\n<new>{NEW}</new>\n",
        "sed": fence(f"cd . && sed -i \\\n  's/2/1/' {CPP}\n", "bash"),
        "sed in prose": f"Then run\n\n    sed -i.bak 's/2/1/' {CPP}\n",
        "sed over many files": fence("find . -name '*.cpp' | xargs sed -i s/2/1/\n", "sh"),
        "perl": fence(f"perl -pi -e 's/2/1/' {CPP}\n", ""),
        "echo": fence(f"echo 'int x;' >> {CPP}\n", "sh"),
        "appending here document": fence(f"cat >> {CPP} <<EOF\nint x;\nEOF\n", "sh"),
        "here document with no end": fence(f"cat > {CPP} <<EOF\n{FIXED}", "sh"),
        "rm": fence(f"git rm {CPP}\n", "sh"),
        "python": fence(f"p = Path('{CPP}')\np.write_text(text)\n", "python"),
        "an instruction": "Also add this at the top:\n" + fence("#include <algorithm>\n", "cpp"),
        "before and after": f"Replace\n{fence(OLD, 'cpp')}with\n{fence(NEW, 'cpp')}",
        "a new version of a function": "然后:\n" + fence("int Stack::pop() { return 0; }\n", "cpp"),
        "a second file, cut off": f"{CPP}\n```cpp\n{SOURCE[:60]}",
        "a second diff, cut off": "diff --g",
        "a sentence": f"Also, in {CPP}, change `count_ += 2` to `count_ += 1`.",
        "a sentence with a line": f"Then in `{CPP}` replace line 6 with `count_ += 1;`.",
        "a sentence that adds": "Finally, add `#include <algorithm>` at the top.",
        "a snippet for a line": f"{CPP}, line 6:\n{fence(NEW, 'cpp')}",
        "yaml": fence(f"- path: {CPP}\n  line: 6\n  text: 'count_ += 1;'\n", "yaml"),
        "yaml with a file": f"path: {CPP}\ncontent: |\n{indent(FIXED, '  ')}",
        "json by path": json.dumps({CPP: FIXED}),
        "json with other keys": json.dumps({"file": CPP, "from": OLD, "to": NEW}),
        "other tags": f"<file>{CPP}</file>\n<patched>\n{NEW}</patched>",
        "other labels, and no path": f"ALT:\n{OLD}NEU:\n{NEW}",
        "a call without keywords": fence(f"put({CPP!r}, {FIXED!r})\n", "python"),
        "an editor's commands": fence(f"edit 6:6\n{NEW}end_of_edit\n", ""),
        "an editor's flags": fence(f"tool {CPP} --old 'count_ += 2;' --new 'count_ += 1;'\n", "sh"),
        "vim": fence(f"vim -c '%s/2/1/' -c wq {CPP}\n", "sh"),
    }
)
def test_an_edit_that_is_not_read_refuses_the_whole_reply(reply):
    with pytest.raises(BadPatch):
        apply(f"{fence(HEADER_DIFF)}\n{reply}")


def test_a_snippet_that_the_edit_depends_on_refuses_the_reply():
    helper = "Und oben:\n" + fence("static int one() { return 1; }\n", "cpp")
    with pytest.raises(BadPatch, match="further edit"):
        apply(search(OLD, "  count_ += one();\n") + helper)


@each(
    {
        "a whole file with no fence": f"{SEARCH}\n{HPP}\n{FIXED_HEADER}",
        "a here document": fence(
            f"git apply <<'EOF'\n{DIFF}EOF\ntee {HPP} <<'EOF'\n{FIXED_HEADER}EOF\n", "sh"
        ),
        "marked lines in a code fence": fence(HEADER_DIFF) + fence(f"-{OLD}+{NEW}", "cpp"),
    }
)
def test_forms_that_share_a_block_are_all_read(reply):
    assert apply(reply).files == {CPP: FIXED, HPP: FIXED_HEADER}


@each(
    {
        "building": fence(f"g++ {CPP} -o a.out > log.txt 2>&1\nrm -rf build a.out\n", "bash"),
        "looking": fence(f"sed -n 1,9p {CPP} | grep -i count\ncp {CPP} /tmp/\n", "bash"),
        "a test to add": "Add a test such as:\n" + fence("CHECK(s.push(4) == 1);\n", "cpp"),
        "an option": "You could also change it to:\n" + fence("++count_; check();\n", "cpp"),
        "the key line": "Change the count to:\n" + fence("count_ += 1;  // was 2\n", "cpp"),
        "a shortened quote": "The fault:\n" + fence("int Stack::pop() { ... }\n", "cpp"),
        "a quotation": indent(f"{CPP} counts by two\n", "> "),
        "data": fence('{"name": "stack", "file": "a.cpp", "size": 2}\n', "json"),
        "a rule": "---",
        "what was done": f"In `{CPP}`, change `count_ += 2` to `count_++`, in effect.",
        "a list": f"### {CPP}\n- `push()` does `++count_;`\n- it no longer counts twice (bug);",
        "a compiler's words": fence(f"{CPP}:6:3: error: no count\n  6 | count += 2;\n", "text"),
        "old and new": f"File: {CPP}\nWas:\n{indent(OLD, '  ')}Is:\n{indent(NEW, '  ')}",
        "a trace": "Walking through it:\n" + fence("s.push(1);  // 1\ns.push(2);  // 2\n", "cpp"),
        "the faulty line": f"The fault is in {CPP}, line 6:\n" + fence(f"{OLD[:-1]} // !\n", "cpp"),
        "a program": fence(f"g++ {CPP} -o t; ./t; for i in 1 2; do ./t $i; done;\n", "sh"),
        "a search": json.dumps({"name": "grep", "arguments": {"path": CPP, "pattern": "f(x);"}}),
        "a summary": json.dumps({"file": CPP, "summary": "Counts by one; it counted by two;"}),
        "a suggestion": "If you want a check, add `assert(count_ > 0);` to pop.",
    }
)
def test_what_only_explains_is_left_alone(reply):
    assert apply(f"{fence(DIFF)}\n{reply}").files == {CPP: FIXED}


@pytest.mark.parametrize("old", ["  int v{} = 0;", "v{} = 0", "  return 0;"])
def test_search_blocks_cost_their_own_size_and_not_the_files(old):
    """The measure is lines of Python that run, which a busy machine does not change."""

    def cost(count):
        source = "".join(f"int f{n}() {{\n  int v{n} = 0;\n  return 0;\n}}\n" for n in range(count))
        place = ":start_line:{}\n-------\n" * ("return" in old)
        texts = [(place.format(4 * n + 3), old.format(n) + "\n") for n in range(count)]
        reply = "".join(
            search(at + text, text.replace("0;", "1;").replace("= 0", "= 1")) for at, text in texts
        )
        lines = []
        sys.settrace(lambda *_: (trace := lambda *_: lines.append(0) or trace))
        try:
            patched = apply_reply(reply, {CPP: source}).files[CPP]
        finally:
            sys.settrace(None)
        assert patched.count(" 1;") == count
        return len(lines)

    assert cost(200) < 4.4 * cost(50)


@pytest.mark.parametrize("seed", range(5))
def test_an_index_that_was_edited_finds_what_a_new_one_does(seed):
    rng = random.Random(seed)
    index = LineIndex([])
    for _ in range(300):
        start = min(rng.choice([3, 3, 3, rng.randrange(99)]), len(index.lines))
        index.splice(start, start + rng.randrange(2), rng.choices(["a", "b", " a", ""], k=2))
        wanted = rng.choices(["a", "b", ""], k=rng.randrange(1, 4))
        assert index.fits(wanted) == LineIndex(list(index.lines)).fits(wanted)
