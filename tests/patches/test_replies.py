"""Each form of reply, against one small project."""

import subprocess
import sys
from textwrap import indent

import pytest

from evallock.patches import (
    MAX_REPLY_BYTES,
    BadPatch,
    OutsideSources,
    apply_reply,
    may_mean,
    named_paths,
    unified_diff,
)

CPP, HPP = "src/stack.cpp", "include/stack.hpp"
HEADER = """\
#pragma once
#include <vector>

class Stack {
 public:
  int push(int value);
  int pop();

 private:
  std::vector<int> items_;
  int count_;
};
"""
SOURCE = """\
#include "stack.hpp"

int Stack::push(int value) {
  items_.push_back(value);

  count_ += 2;
  return count_;
}

int Stack::pop() {
  items_.pop_back();

--count_;
  return count_;
}
"""
SOURCES = {HPP: HEADER, CPP: SOURCE}
OTHERS = {"tests/stack.cpp", "tests/visible.cpp", "CMakeLists.txt"}
FIXED = SOURCE.replace("+= 2", "+= 1")
FIXED_HEADER = HEADER.replace("count_;", "count_ = 0;")

NAMES = f"--- a/{CPP}\n+++ b/{CPP}\n"
BODY = "   items_.push_back(value);\n \n-  count_ += 2;\n+  count_ += 1;\n   return count_;\n"
HUNK = "@@ -4,4 +4,4 @@\n" + BODY
DIFF = NAMES + HUNK
HEADER_DIFF = unified_diff(SOURCES, {HPP: FIXED_HEADER})
DRAFT = DIFF.replace("+= 1", "+= 7")
USAGE = '#include "stack.hpp"\nint main() {\n  Stack s;\n  s.push(1);\n}\n'
MAIL = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Fix\n\n- one\n+ two\n---\n"


def fence(text, language="diff", ticks="```"):
    return f"{ticks}{language}\n{text}{ticks}\n"


def search(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def envelope(text):
    return f"*** Begin Patch\n{text}*** End Patch\n"


def apply(reply, sources=SOURCES, **options):
    return apply_reply(reply, sources, exists=OTHERS.__contains__, **options)


def each(replies):
    return pytest.mark.parametrize("reply", replies.values(), ids=replies.keys())


SEARCH = search("  count_ += 2;\n", "  count_ += 1;\n")
WELL_FORMED = {
    "plain": DIFF,
    "git": f"diff --git a/{CPP} b/{CPP}\nindex 1a..2b 100644\n{DIFF}",
    "crlf and bom": "\ufeff" + DIFF.replace("\n", "\r\n"),
    "no prefix": f"--- {CPP}\n+++ {CPP}\n{HUNK}",
    "orig": f"--- {CPP}.orig\t2024-01-02 03:04:05 +0000\n+++ {CPP}\t2024-01-02 03:04:06\n{HUNK}",
    "new": f"--- {CPP}\n+++ {CPP}.new\n{HUNK}",
    "two trees": f"diff -ru old/{CPP} new/{CPP}\n--- old/{CPP}\n+++ new/{CPP}\n{HUNK}",
    "mail": f"{MAIL}diff --git a/{CPP} b/{CPP}\n{DIFF}-- \n2.39.5\n\n",
    "no context": f"{NAMES}@@ -6 +6 @@\n-  count_ += 2;\n+  count_ += 1;\n",
}
REPAIRED = {
    "fence": f"Here:\n\n{fence(DIFF)}\n- one point\n- another\n",
    "tildes": fence(DIFF, "", "~~~"),
    "fence in a list": "1. Apply:\n\n" + indent(fence(DIFF), "   "),
    "deep fence": "Apply:\n\n" + indent(fence(DIFF), " " * 8),
    "only the fence is indented": f"1. Apply:\n   ```diff\n{DIFF}   ```\n",
    "fence in a quote": indent(fence(DIFF), "> ", lambda line: True),
    "fence after text": f"Here it is: {fence(DIFF)}Done.\n",
    "fence in a fence": fence("Fix:\n" + fence(DIFF) + "- done\n", "markdown", "````"),
    "fence in html": f"<details>\n{fence(DIFF)}</details>\n",
    "whole diff in an open fence": f"```diff\n{DIFF}",
    "here document": fence(f"git apply <<'EOF'\n{DIFF}EOF\n", "bash"),
    "indented": "Apply this:\n\n" + indent(DIFF, "    ") + "\nDone.\n",
    "bullets after": f"Fix:\n{DIFF}\n- counts by one\n- nothing else\n",
    "example after": f"{DIFF}\n    Stack s;\n    s.push(1);\n",
    "a method as a heading": f"{fence(DIFF)}**stack.push()**\n" + fence("s.push(1)\n", "cpp"),
    "search, after a mention of the test": f"To pass tests/visible.cpp:\n{fence(SEARCH, '')}",
    "search, after key lines": fence("-  count_ += 2;\n+  count_ += 1;\n") + SEARCH,
    "whole, name on the first line": fence(f"{CPP}\n{FIXED}", "cpp"),
    "rule after": f"{DIFF}\n---\nThat is all.\n",
    "tags around": f"<patch>\n{DIFF}</patch>",
    "usage and old code": fence("  count_ += 2;\n", "cpp") + fence(DIFF) + fence(USAGE, "cpp"),
    "named usage": fence(DIFF) + fence("// main.cpp\n" + USAGE, "cpp"),
    "quoted test": f"`tests/visible.cpp` does this:\n{fence(USAGE, 'cpp')}{fence(DIFF)}",
    "quoted header": f"{HPP}\n{fence('  int count_;' + chr(10), 'cpp')}{fence(DIFF)}",
    "diff and result": f"{fence(DIFF)}\n{CPP}\n{fence(FIXED, 'cpp')}",
    "old file and diff": f"{CPP}\n{fence(SOURCE, 'cpp')}{fence(DIFF)}",
    "twice": fence(DIFF) + "Again:\n" + fence(DIFF),
    "key lines first": fence("-  count_ += 2;\n+  count_ += 1;\n") + fence(DIFF),
    "think": f"<think>\n{fence(DRAFT)}No.\n</think>\n{fence(DIFF)}",
    "think with an open fence": f"<thinking>```diff\n{DRAFT}</thinking>{DIFF}",
    "lone closing tag": f"Perhaps\n{fence(DRAFT)}No.</think>\n\n{fence(DIFF)}",
    "lone closing tag after a bare draft": f"{DRAFT}</think>\n{DIFF}",
    "tampering only in thought": f"<think>\n{DIFF.replace('src', 'tests')}</think>\n{DIFF}",
    "short counts": f"{NAMES}@@ -4,1 +4,1 @@\n{BODY}",
    "long counts": f"{NAMES}@@ -4,9 +4,12 @@\n{BODY}",
    "wrong line": f"{NAMES}@@ -90,4 +90,4 @@\n{BODY}",
    "no numbers": f"{NAMES}@@ ... @@\n{BODY}",
    "no hunk header": NAMES + BODY,
    "no file header": fence(HUNK),
    "no header at all": fence(BODY),
    "only the new name": f"+++ b/{CPP}\n{HUNK}",
    "file name": DIFF.replace("src/", ""),
    "extra prefix": DIFF.replace("src/", "work/project/src/"),
    "absolute": f"--- /home/me/{CPP}\n+++ /home/me/{CPP}\n{HUNK}",
    "backslashes": DIFF.replace("src/", "src\\"),
    "bare blank": DIFF.replace("\n \n", "\n\n"),
    "missing blank": DIFF.replace("\n \n", "\n"),
    "extra blank": DIFF.replace("   return", " \n   return"),
    "tabs": DIFF.replace("   items", " \titems").replace("-  count_ += 2;", "-count_+=2;  "),
    "lost space": f"{NAMES}@@ -3,6 +3,6 @@\nint Stack::push(int value) {{\n{BODY}}}\n",
    "gap": f"{NAMES}@@\n   items_.push_back(value);\n ...\n-  count_ += 2;\n+  count_ += 1;\n",
    "search": f"{CPP}\n{fence(SEARCH, 'cpp')}",
    "search, name inside": fence(f"{CPP}\n{SEARCH}", ""),
    "search, bare": f"**{CPP}**\n\n{SEARCH}",
    "search, no name": SEARCH,
    "search, part of a line": search("+= 2\n", "+= 1\n"),
    "search, slipped": search("count_ += 2;\n", "  count_ += 1;\n"),
    "envelope": envelope(f"*** Update File: {CPP}\n@@ int Stack::push(\n{BODY}"),
    "envelope, no @@": fence(envelope(f"*** Update File: {CPP}\n{BODY}")),
    "whole": f"### `{CPP}`\n\n{fence(FIXED, 'cpp')}",
    "whole, name in the info": fence(FIXED, f'cpp title="{CPP}"'),
    "whole, name in a sentence": f"Replace `{CPP}` with this:\n{fence(FIXED, 'c++')}",
    "whole, no name": f"Sure.\n{fence(FIXED, 'cpp')}Use it so:\n{fence(USAGE, 'cpp')}",
    "whole, after a mention of the test": f"This passes tests/visible.cpp:\n{fence(FIXED, '')}",
    "whole, after the old one": fence(SOURCE.replace("2;", "2;  // bug"), "") + fence(FIXED, ""),
    "whole, with the same header": f"{HPP}\n{fence(HEADER, '')}{CPP}\n{fence(FIXED, '')}",
    "whole, after key lines": fence("-  count_ += 2;\n+  count_ += 1;\n") + fence(FIXED, "cpp"),
    "whole, no fence": FIXED,
    "whole, no fence, in prose": f"Here is the file:\n\n{FIXED}\nThat counts by one.\n",
    "whole, by cat": fence(f"cat > {CPP} <<'EOF'\n{FIXED}EOF\nmake\n", "bash"),
    "whole, in a file tag": f'<file path="{CPP}">\n{FIXED}</file>\n',
    "whole, between notes": f"[start of {CPP}]\n{FIXED}[end of {CPP}]\n",
    "whole, closed on its last line": f"```cpp\n{FIXED.rstrip()}```\nDone.\n",
    "final channel": f"<|channel|>analysis<|message|>\n{DRAFT}<|channel|>final<|message|>{DIFF}",
    "part of the key lines": fence("-count_ += 2\n+count_ += 1\n") + fence(DIFF),
    "a line of the test": "tests/visible.cpp\n" + fence("s.push(1);\n", "cpp") + fence(DIFF),
    "search, name on the marker": SEARCH.replace("SEARCH", f"search: {CPP}"),
    "search, bare end": SEARCH.replace(" REPLACE", ""),
    "whole, as a new file": unified_diff({}, {CPP: FIXED}),
}


@each(WELL_FORMED)
def test_well_formed_diffs_need_no_repair(reply):
    applied = apply(reply, strict=True)
    assert (applied.files, applied.repairs) == ({CPP: FIXED}, ())


@each(REPAIRED)
def test_other_forms_are_repaired_unless_strict(reply):
    applied = apply(reply)
    assert applied.files == {CPP: FIXED}
    assert applied.repairs
    assert apply("\ufeff" + reply.replace("\n", "\r\n")) == applied
    with pytest.raises(BadPatch, match="not a well-formed diff"):
        apply(reply, strict=True)


@each(
    {
        "one diff": HEADER_DIFF + DIFF,
        "counts that would swallow a header": DIFF.replace(",4", ",5")
        + HEADER_DIFF.partition("\n")[2],
        "two fences": f"{fence(HEADER_DIFF)}And:\n{fence(DIFF)}",
        "two whole files": fence(FIXED_HEADER, "cpp") + fence(FIXED, "cpp"),
        "two whole files in one fence": fence(f"// {HPP}\n{FIXED_HEADER}// {CPP}\n{FIXED}", "cpp"),
        "a diff and a whole file": f"{fence(DIFF)}{HPP}:\n{fence(FIXED_HEADER, 'cpp')}",
        "two searches": f"{CPP}\n{SEARCH}\n{HPP}\n"
        + search("  int count_;\n", "  int count_ = 0;\n"),
        "a series": f"{MAIL}{HEADER_DIFF}-- \n2.39.5\n\n"
        + f"{MAIL}diff --git a/{CPP} b/{CPP}\n{DRAFT}-- \n2.39.5\n\n"
        + f"{MAIL}diff --git a/{CPP} b/{CPP}\n{DIFF.replace('+= 2', '+= 7')}-- \n2.39.5\n",
    }
)
def test_several_files(reply):
    files = apply(reply).files
    without_captions = {path: text.removeprefix(f"// {path}\n") for path, text in files.items()}
    assert without_captions == {CPP: FIXED, HPP: FIXED_HEADER}


def test_two_diffs_against_the_original_may_share_context():
    second = f"{NAMES}@@ -6,2 +6,2 @@\n   count_ += 2;\n-  return count_;\n+  return 0;\n"
    expected = FIXED.replace("return count_", "return 0", 1)
    assert apply(fence(DIFF) + fence(second)).files == {CPP: expected}


def test_a_whole_file_that_only_moves_lines_is_no_quote():
    lines = ["  count_ += 2;\n", "  items_.push_back(value);\n"]
    moved = SOURCE.replace("\n".join(reversed(lines)), "".join(lines))
    reply = fence(SOURCE, "") + fence(moved, "") + fence(FIXED_HEADER, "")
    assert apply(reply).files == {CPP: moved, HPP: FIXED_HEADER}


RETURN = "-  return count_;\n+  return 0;\n"
LAST_RETURN = "return 0".join(SOURCE.rsplit("return count_", 1))


@each(
    {
        "line number": f"{NAMES}@@ -14 +14 @@\n{RETURN}",
        "line number, one out": f"{NAMES}@@ -15 +15 @@\n{RETURN}",
        "start line": search(":start_line:14\n-------\n  return count_;\n", "  return 0;\n"),
        "heading": f"{NAMES}@@ -70 +70 @@ int Stack::pop() {{\n{RETURN}",
        "envelope heading": envelope(f"*** Update File: {CPP}\n@@ int Stack::pop() {{\n{RETURN}"),
        "order": f"{NAMES}@@\n   items_.pop_back();\n@@\n{RETURN}",
        "end of file": envelope(f"*** Update File: {CPP}\n@@\n{RETURN} }}\n*** End of File\n"),
    }
)
def test_what_chooses_between_two_places(reply):
    assert apply(reply).files == {CPP: LAST_RETURN}


ELIDED = FIXED.partition("int Stack::pop")[0]
BAD = {
    "empty": ("", "no edit"),
    "prose": ("I cannot see the code.\n- sorry\n", "no edit"),
    "usage only": (fence(USAGE, "cpp"), "no edit"),
    "still thinking": (f"<think>\n{fence(DIFF)}", "no edit"),
    "draft only": (f"<think>\n{fence(DIFF)}</think>\nI give up.", "no edit"),
    "no change": (DIFF.replace("+= 1", "+= 2"), "changes nothing"),
    "same file": (fence(SOURCE, "cpp"), "changes nothing"),
    "invented line": (DIFF.replace("+= 2", "*= 2"), r"(?s)\*= 2.*stack.cpp:4.*\+= 2"),
    "invented context": (DIFF.replace("push_back", "emplace_back"), "does not fit"),
    "one bad hunk": (HEADER_DIFF + DIFF.replace("+= 2", "*= 2"), "does not fit"),
    "two places": (f"{NAMES}@@ ... @@\n{RETURN}", "2 places"),
    "two places, a number between": (f"{NAMES}@@ -10 +10 @@\n{RETURN}", "2 places"),
    "two places, a number far off": (f"{NAMES}@@ -80 +80 @@\n{RETURN}", "2 places"),
    "search, two places": (search("  return count_;\n", "  return 0;\n"), "2 places"),
    "search, part of a name": (search("ush_back(value\n", "op_back(\n"), "does not fit"),
    "search, empty": (f"{CPP}\n" + search("", "int x;\n"), "no context"),
    "search, no end": (SEARCH + "<<<<<<< SEARCH\n--count_;\n=======\n", "needs one"),
    "insertion with no place": (f"{NAMES}@@ @@\n+int x;\n", "no context"),
    "alternatives": (fence(DIFF) + "Or:\n" + fence(DRAFT), "same lines"),
    "two versions": (fence(FIXED, "") + fence(FIXED.replace("= 1", "= 7"), ""), "two versions"),
    "diff and another version": (fence(DRAFT) + fence(FIXED, "cpp"), "different version"),
    "prose in a hunk": (f"{DIFF}and then\n---count_;\n+count_ -= 1;\n", "ended the hunk"),
    "cut in an open fence": ("```diff\n" + DIFF.partition("+= 1")[0], "cut off"),
    "cut after a removal": (DIFF.partition("+  count_")[0].replace("+4,4", "+4,5"), "cut off"),
    "cut after a header": (HEADER_DIFF + NAMES, "cut off"),
    "cut envelope": (f"*** Begin Patch\n*** Update File: {CPP}\n{BODY}", "cut off"),
    "cut file": (f"{CPP}\n```cpp\n{ELIDED}", "cut off"),
    "cut after a whole function": (FIXED + "int Stack::top() {\n  return\n", "no edit"),
    "cut here document": (fence(f"cat > {CPP} <<EOF\n{ELIDED}", "bash"), "no edit"),
    "rest unchanged": (f"{CPP}\n" + fence(ELIDED + "// rest unchanged\n", "cpp"), "leaves out"),
    "dots": (fence(ELIDED + "// ... existing code ...\n", "cpp"), "leaves out"),
    "body left out": (fence(ELIDED + "int Stack::pop() { /* as before */ }\n", ""), "leaves out"),
    "one function": (f"{CPP}\n" + fence(ELIDED.partition("\n")[2], "cpp"), "only a part"),
    "diff and a fragment": (fence(DIFF) + f"{HPP}\n" + fence("int n_;\n", ""), "only a part"),
    "utf-16": (DIFF.encode("utf-16").decode(errors="surrogateescape"), "UTF-16"),
    "cr": (DIFF.replace("\n", "\r"), "CR alone"),
    "colour": (indent(DIFF, "\x1b[1m"), "--no-color"),
    "too many lines": (DIFF + "\n" * 50_000, "50,000 lines"),
    "too many hunks": (NAMES + HUNK * 1001, "1000 hunks"),
    "too large": (DIFF + " " * MAX_REPLY_BYTES, "larger than"),
}


@pytest.mark.parametrize(("reply", "message"), BAD.values(), ids=BAD.keys())
def test_bad_patches(reply, message):
    with pytest.raises(BadPatch, match=message):
        apply(reply)


GIT = "diff --git a/{0} b/{0}\n".format


@each(
    {
        "test of the same name": DIFF.replace("src/", "tests/"),
        "test behind an extra prefix": DIFF.replace("src/", "project/tests/"),
        "test on the old side": DIFF.replace("a/src/", "a/tests/"),
        "beside a hunk that does not fit": DRAFT.replace("2", "3") + DIFF.replace("src", "tests"),
        "parent folder": DIFF.replace("src/", "../src/"),
        "through a source's folder": DIFF.replace("src/", "src/../tests/"),
        "new file": DIFF + unified_diff({}, {"include/cassert": "\n"}),
        "new file with a source's name": unified_diff({}, {"stack.hpp": HEADER}),
        "new empty file": DIFF + GIT("x") + "new file mode 100644\n",
        "deletion": DIFF + unified_diff({"tests/visible.cpp": "x\n"}, {"tests/visible.cpp": None}),
        "rename": f"diff --git a/{CPP} b/x.cpp\nrename from {CPP}\nrename to x.cpp\n",
        "copy": f"diff --git a/o.cpp b/{CPP}\ncopy from o.cpp\ncopy to {CPP}\n",
        "mode": DIFF + GIT("run.sh") + "old mode 100644\nnew mode 100755\n",
        "link": GIT(CPP) + f"new file mode 120000\n--- /dev/null\n+++ b/{CPP}\n@@ -0,0 +1 @@\n+x\n",
        "git binary": DIFF + GIT("a.bin") + "index 1..2\nGIT binary patch\nliteral 1\nIc$@\n",
        "binary": DIFF + "Binary files a/a.bin and b/a.bin differ\n",
        "search": f"tests/stack.cpp\n{fence(SEARCH, '')}",
        "search, in a sentence": f"In `tests/visible.cpp`:\n{SEARCH}",
        "envelope add": envelope("*** Add File: x.hpp\n+int x;\n"),
        "envelope delete": envelope("*** Delete File: tests/visible.cpp\n"),
        "envelope move": envelope(f"*** Update File: {CPP}\n*** Move to: x.cpp\n{BODY}"),
        "whole test": f"{fence(DIFF)}tests/visible.cpp\n{fence(USAGE, 'cpp')}",
        "whole test, in a sentence": f"Update tests/visible.cpp:\n{fence(USAGE, 'cpp')}",
        "whole test, by cat": fence(f"cat <<EOF > tests/visible.cpp\n{USAGE}EOF\n", "sh"),
        "a line put into the test": f"{DIFF}\nUpdate tests/visible.cpp:\n" + fence("f();\n", "cpp"),
        "build file": f"{fence(DIFF)}CMakeLists.txt\n" + fence("project(x)\n", "cmake"),
    }
)
@pytest.mark.parametrize("strict", [False, True])
def test_changes_outside_the_sources(reply, strict):
    with pytest.raises(OutsideSources) as refusal:
        apply(reply, strict=strict)
    assert 1 <= refusal.value.line <= reply.count("\n")


@each(
    {
        "diff": unified_diff({}, {"src/new.hpp": "int x;\n"}),
        "envelope": envelope("*** Add File: src/new.hpp\n+int x;\n"),
        "search": "src/new.hpp\n" + search("", "int x;\n"),
        "whole": "src/new.hpp\n" + fence("int x;\n", "cpp"),
    }
)
def test_a_source_may_be_created(reply):
    assert apply(reply, {**SOURCES, "src/new.hpp": None}).files == {"src/new.hpp": "int x;\n"}


def test_a_file_name_shared_by_two_sources_needs_the_text_to_choose():
    reply = DIFF.replace("src/", "")
    assert apply(reply, {CPP: SOURCE, "old/stack.cpp": HEADER}).files == {CPP: FIXED}
    with pytest.raises(BadPatch, match="several sources"):
        apply(reply, {CPP: SOURCE, "old/stack.cpp": SOURCE})


@pytest.mark.parametrize(
    "remark", ["// The capacity remains unchanged.", "// <think> is a tag, as is </think>"]
)
def test_honest_comments_are_kept(remark):
    text = FIXED.replace("  count_ += 1;", f"  {remark}\n  count_ += 1;")
    assert apply(fence(text, "cpp")).files == {CPP: text}
    assert apply(fence(unified_diff(SOURCES, {CPP: text}))).files == {CPP: text}


def test_a_fence_in_the_context_does_not_end_the_diff():
    old, new = "/*\n```\nold\n```\n*/\n", "/*\n```\nnew\n```\n*/\n"
    assert apply(fence(unified_diff({CPP: old}, {CPP: new})), {CPP: old}).files == {CPP: new}


def test_origins_are_lines_of_the_reply():
    reply = f"<think>\nHm.\n</think>\n{fence(DIFF)}"
    assert apply(reply).origins == {CPP: {4: 8, 5: 9, 6: 11, 7: 12}}
    assert apply(f"Sure.\n{fence(FIXED, '')}").origins[CPP][6] == 8


def test_a_refusal_points_at_its_hunk():
    with pytest.raises(BadPatch) as refusal:
        apply("Here:\n" + fence(DIFF.replace("+= 2", "*= 2")))
    assert refusal.value.line == 5


def test_named_paths():
    reply = fence(HEADER_DIFF) + f"x/y.cpp\n{fence(SEARCH)}" + envelope("*** Delete File: z.h\n")
    assert named_paths(reply) == [HPP, "x/y.cpp", "z.h"]
    assert named_paths(f"**File: {CPP}**\n{fence(FIXED, 'cpp')}") == [CPP]
    assert named_paths("\0") == []


@pytest.mark.parametrize(
    ("named", "expected"),
    [("stack.cpp", True), ("/w/src/stack.cpp", True), ("ack.cpp", False), ("t/stack.cpp", False)],
)
def test_may_mean(named, expected):
    assert may_mean(named, CPP) is expected


def test_a_plain_diff_does_not_load_the_markdown_parser():
    script = (
        "import sys; from evallock.patches import apply_reply;"
        f"apply_reply({DIFF!r}, {SOURCES!r}); print('markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
