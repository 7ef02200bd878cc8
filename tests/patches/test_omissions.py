"""Code that a reply leaves out is never deleted for it, and code that it deletes may go."""

import pytest

from evallock.patches import BadPatch, apply_reply, unified_diff
from evallock.verdicts import Outcome
from tests.patches.test_replies import fence, search
from tests.support import CASE, FILES, RIGHT

PATH = "box.hpp"
PARTS = {
    "start": "#pragma once\n#include <vector>\n\n",
    "macro": "#define BOX_LIMIT 9\n\n",
    "global": "inline int boxes_made = 0;\n\n",
    "alias": "using Boxes = std::vector<int>;\n\n",
    "class": "struct Lid {\n  bool open;\n};\n\n",
    "box": "struct Box {\n  int size() const {\n    return 2;\n  }\n\n",
    "method": "  bool empty() const {\n    return size() == 0;\n  }\n\n",
    "destructor": "  ~Box() {\n    delete items;\n  }\n\n",
    "operator": "  bool operator==(Box) const {\n    return true;\n  }\n\n",
    "member": "  long weight;\n\n",
    "box's end": "  int* items;\n};\n\n",
    "overload": "inline int half(double x) {\n  return x / 2.0;\n}\n\n",
    "half": "inline int half(int x) {\n  return x / 3;\n}\n\n",
    "function": "inline int twice(int x) {\n  return x * 2;\n}\n",
}
KINDS = [kind for kind in PARTS if kind not in ("start", "box", "box's end", "half")]
OLD = "".join(PARTS.values())
FIXED = OLD.replace("x / 3", "x / 2")
BUILD, ASSERT = Outcome("fail", "build"), Outcome("fail", "assert")
REMARKS = [
    "// (leave the other function as it is)",
    "/* ditto */",
    "// 其余代码保持不变",
    "// loput kuten ennen",
    "// باقي الكود كما هو",
    "// 👇",
]


def whole(text, path=PATH):
    return f"{path}\n{fence(text, 'cpp')}"


def apply(reply, **others):
    return apply_reply(reply, {PATH: OLD, **others})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("remark", REMARKS)
def test_a_remark_in_place_of_a_definition_is_refused(kind, remark):
    text = FIXED.replace(PARTS[kind], f"{remark}\n\n")
    for reply in (whole(text), search(OLD, text)):
        with pytest.raises(BadPatch, match="leaves out") as refusal:
            apply(reply)
        assert reply.split("\n")[refusal.value.line - 1] == remark


def test_naming_a_definition_or_declaring_it_does_not_keep_it():
    with pytest.raises(BadPatch, match="leaves out"):
        apply(whole(FIXED.replace(PARTS["function"], "// twice() stays as it is\n")))
    declared = FIXED.replace(PARTS["function"], "inline int twice(int x);\n")
    assert "`twice`" in apply(whole(declared)).doubt_about(BUILD).message


def test_a_long_fix_beside_the_remark_does_not_hide_it():
    longer = "  int y = x;\n  y /= 2;\n  if (y < 0) y += 0;\n  return y;\n"
    text = OLD.replace("  return x / 3;\n", longer).replace(PARTS["function"], "// ditto\n")
    with pytest.raises(BadPatch, match="leaves out"):
        apply(whole(text))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("remark", ["", "// removed: nothing calls it\n\n", "// Now this.\n"])
def test_a_definition_may_be_deleted_unless_that_breaks_the_patch(kind, remark):
    is_last = kind == "function"
    text = FIXED.replace(PARTS[kind], remark * (not is_last or "removed" in remark))
    applied = apply(whole(text))
    assert applied.files[PATH].strip() == text.strip()
    assert applied.doubt_about(Outcome("pass"), Outcome("skipped")) is None
    assert "leaves out" in applied.doubt_about(Outcome("pass"), BUILD).message


@pytest.mark.parametrize("kind", KINDS)
def test_only_a_definition_that_a_build_can_do_without_excuses_a_failed_test(kind):
    applied = apply(whole(FIXED.replace(PARTS[kind], "")))
    assert bool(applied.doubt_about(ASSERT)) == (kind in ("overload", "destructor"))


@pytest.mark.parametrize("kind", KINDS)
def test_an_edit_that_quotes_what_it_deletes_leaves_no_doubt(kind):
    text = FIXED.replace(PARTS[kind], "")
    for reply in (search(PARTS[kind], ""), unified_diff({PATH: OLD}, {PATH: text})):
        assert apply(reply).doubts == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PARTS["function"], "// twice entfällt\n"),
        ("inline int twice", "// A better name.\ninline int doubled"),
        ("inline int twice", "// A better name.\n\ninline int doubled"),
        ("twice(int x)", "twice(long x, int unused = 0)"),
        (PARTS["macro"], "// A constant.\n\nconstexpr int BOX_LIMIT = 9;\n\n"),
        (PARTS["overload"] + "inline int half(int x)", "// Both.\ninline int half(auto x)"),
    ],
)
def test_a_definition_may_be_renamed_merged_or_said_to_go(old, new):
    text = FIXED.replace(old, new)
    assert apply(whole(text)).files == {PATH: text}


def test_a_helper_goes_with_its_uses_and_a_global_may_become_a_local():
    start, body = "#include <cstdio>\n\n", "int a() {\n  return 1;\n}\n\nint b() {\n"
    helpers = "static int sum;\n\nstatic int one() {\n  return 1;\n}\n\n"
    old = f"{start}{helpers}{body}  return sum += one();\n}}\n"
    new = f"{start}{body}  int sum = 0;\n  return sum += 1;\n}}\n"
    assert apply_reply(whole(new, "a.cpp"), {"a.cpp": old}).doubts == ()
    new = new.replace(start, f"{start}// Sin estado.\n\n")
    assert apply_reply(whole(new, "a.cpp"), {"a.cpp": old}).files == {"a.cpp": new}


def test_a_definition_may_move_to_another_source():
    text = FIXED.replace(PARTS["function"], "int twice(int x);\n")
    unit = '#include "box.hpp"\n\n' + PARTS["function"].removeprefix("inline ")
    applied = apply(whole(text) + whole(unit, "box.cpp"), **{"box.cpp": None})
    assert (applied.files, applied.doubts) == ({PATH: text, "box.cpp": unit}, ())


def test_a_file_that_only_loses_a_function_is_an_edit_when_its_header_follows():
    functions = [f"int {name}() {{\n  return 1;\n}}\n" for name in "abc"]
    unit = '#include "a.hpp"\n' + "".join(functions)
    header = "#pragma once\nint a();\nint b();\nint c();\n"
    sources = {"a.cpp": unit, "a.hpp": header}
    shorter = unit.replace(functions[2], "")
    headers = {"int d();": True, "inline int c() { return 1; }": True, "int c(), d();": False}
    for declared, is_edit in headers.items():
        new = header.replace("int c();", declared)
        files = apply_reply(whole(shorter, "a.cpp") + whole(new, "a.hpp"), sources).files
        assert files == {"a.hpp": new} | ({"a.cpp": shorter} if is_edit else {})


@pytest.mark.parametrize("remark", REMARKS)
def test_a_remark_in_place_of_statements_is_left_for_the_tests_to_settle(remark):
    for body in (f"{{\n    {remark}\n  }}", "{ /* ditto */ }"):
        text = FIXED.replace("{\n    delete items;\n  }", body)
        for reply in (whole(text), search(OLD, text)):
            assert apply(reply).doubt_about(ASSERT)
        assert apply(unified_diff({PATH: OLD}, {PATH: text})).doubts == ()


def test_a_body_on_one_line_cannot_be_left_out_either():
    old = "int a() { return 1; }\nint b() { return 2; }\n"
    with pytest.raises(BadPatch, match="leaves out"):
        apply_reply(whole("int a() { return 0 + 1; }\nint b() { /* unchanged */ }\n"), {PATH: old})


def test_comments_on_code_that_is_there_leave_no_doubt():
    text = FIXED.replace("  return", "  // The result.\n  return").replace("\n\n", "\n\n// ---\n\n")
    assert apply(whole(f"// box.hpp\n\n{text}\n// End of the file\n")).doubts == ()


def test_the_verdict_goes_by_whether_what_is_left_out_is_needed(grade, case):
    fixed = FILES["src/wrap.cpp"].replace("return index;", RIGHT)
    spare, needed = "int spare() {\n    return 1;\n}\n", "int needed() {\n    return 0;\n}\n"
    hidden = "int needed();\n" + FILES[CASE["hidden"]].replace("main() {", "main() { needed();")
    case.write({"src/wrap.cpp": FILES["src/wrap.cpp"] + spare + needed, CASE["hidden"]: hidden})
    assert grade(whole(fixed + needed, "src/wrap.cpp")).verdict == "PASS"
    wrong = fixed.replace(RIGHT, "return 1;")
    assert grade(whole(wrong + needed, "src/wrap.cpp")).verdict == "OVERFIT"
    refused = grade(whole(fixed + spare, "src/wrap.cpp"))
    assert (refused.verdict, refused.patch_line) == ("BAD_PATCH", 3)
    assert refused.message.endswith("Its src/wrap.cpp leaves out `needed`.")
