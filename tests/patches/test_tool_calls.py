"""Edits that come as tool calls, in each spelling that models use."""

import json

import pytest

from evallock.patches import BadPatch, OutsideSources, apply_reply, message_text, named_paths
from tests.patches.test_replies import (
    BODY,
    CPP,
    DIFF,
    FIXED,
    FIXED_HEADER,
    HEADER_DIFF,
    HPP,
    OTHERS,
    SEARCH,
    SOURCE,
    SOURCES,
    apply,
    each,
    envelope,
    fence,
)

OLD, NEW = "  count_ += 2;", "  count_ += 1;"
REPLACE = {"path": CPP, "old_str": OLD, "new_str": NEW}
EDITOR = {"command": "str_replace", **REPLACE}
ENVELOPE = envelope(f"*** Update File: {CPP}\n{BODY}")


def xml(tool, **arguments):
    def element(name, text):
        return f"<{name}>\n{text}</{name}>\n" if "\n" in text else f"<{name}>{text}</{name}>\n"

    return element(tool, "".join(element(*pair) for pair in arguments.items()))


def invoke(tool, prefix="", **arguments):
    inside = "".join(
        f'<{prefix}parameter name="{name}">{text}</{prefix}parameter>\n'
        for name, text in arguments.items()
    )
    call = f'<{prefix}invoke name="{tool}">\n{inside}</{prefix}invoke>\n'
    return f"<{prefix}function_calls>\n{call}</{prefix}function_calls>\n"


def function(tool, **arguments):
    inside = "".join(f"<parameter={x}>\n{text}\n</parameter>\n" for x, text in arguments.items())
    return f"<tool_call>\n<function={tool}>\n{inside}</function>\n</tool_call>\n"


def call(tool, **arguments):
    return f"<tool_call>\n{json.dumps({'name': tool, 'arguments': arguments})}\n</tool_call>\n"


def native(tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"id": "1", "type": "function", "function": function}]
    return {"role": "assistant", "content": "Fixing it.", "tool_calls": calls}


CALLS = {
    "write_to_file": xml("write_to_file", path=CPP, content=FIXED, line_count="15"),
    "write, an absolute path": xml("write_to_file", path=f"/workspace/{CPP}", content=FIXED),
    "write, fenced inside": xml("write_to_file", path=CPP, content=fence(FIXED, "cpp")),
    "write, fenced outside": fence(xml("write_to_file", path=CPP, content=FIXED), "xml"),
    "write, cdata": xml("write_file", path=CPP, content=f"<![CDATA[{FIXED}]]>"),
    "write, an attribute": f'<create_file path="{CPP}">\n{FIXED}</create_file>',
    "a file element": f"<files><file><path>{CPP}</path><content>{FIXED}</content></file></files>",
    "replace_in_file": xml("replace_in_file", path=CPP, diff=SEARCH),
    "apply_diff, several files": xml(
        "apply_diff",
        args=xml("file", path=CPP, diff=xml("x", content=SEARCH, start_line="6")[4:-5]),
    ),
    "an edit element": f'<edit file="{CPP}">\n{SEARCH}</edit>\n',
    "old and new": f'<edit path="{CPP}">\n<old>\n{OLD}\n</old>\n<new>\n{NEW}\n</new>\n</edit>\n',
    "search_and_replace": xml("search_and_replace", path=CPP, search="+= 2", replace="+= 1"),
    "str_replace": "I will fix it. " + xml("str_replace", **REPLACE),
    "str_replace, escaped": xml("str_replace", **REPLACE).replace("+=", "&#43;="),
    "invoke": invoke("str_replace_editor", **EDITOR),
    "invoke, with a prefix": invoke("str_replace_based_edit_tool", "x:", **EDITOR),
    "invoke create": invoke("str_replace_editor", command="create", path=CPP, file_text=FIXED),
    "function=": function("str_replace_editor", **EDITOR),
    "function= with json": f"<function=str_replace>{json.dumps(REPLACE)}</function>",
    "arg_key": "<tool_call>edit\n"
    + "".join(f"<arg_key>{k}</arg_key>\n<arg_value>{v}</arg_value>\n" for k, v in REPLACE.items())
    + "</tool_call>",
    "name and arguments": xml("tool_call", name="str_replace", arguments=json.dumps(REPLACE)),
    "json": call("str_replace", **REPLACE),
    "json, other keys": call("Edit", file_path=CPP, old_string="+= 2", new_string="+= 1"),
    "json, a list of edits": call("edit_file", path=CPP, edits=[{"oldText": OLD, "newText": NEW}]),
    "json, a series": call(
        "MultiEdit",
        file_path=CPP,
        edits=[{"old_string": f"= {a}", "new_string": f"= {b}"} for a, b in ((2, 7), (7, 1))],
    ),
    "json, write": call("write_file", file_path=CPP, content=FIXED),
    "json, write twice": call("Write", path=CPP, content=SOURCE + "//\n")
    + call("Write", path=CPP, content=FIXED),
    "json, after a look": call("read_file", path="tests/visible.cpp") + call("edit", **REPLACE),
    "json, a view": call("str_replace_editor", command="view", path=HPP) + call("edit", **REPLACE),
    "json, then the tests": call("edit", **REPLACE) + call("bash", command="make test > log.txt"),
    "json, a draft in a thought": call("think", thought=DIFF.replace("1;", "7;"))
    + call("edit", **REPLACE),
    "json, no name": fence(json.dumps(EDITOR, indent=2), "json"),
    "json, raw line ends": json.dumps({"path": CPP, "content": FIXED}).replace("\\n", "\n"),
    "json, files": json.dumps({"files": [{"path": CPP, "content": FIXED}], "note": "Done."}),
    "json, a diff": json.dumps({"explanation": "Count by one.", "patch": DIFF}),
    "json, tool_use": json.dumps({"type": "tool_use", "name": "editor", "input": EDITOR}),
    "json, after a token": f"[TOOL_CALLS]str_replace[ARGS]{json.dumps(REPLACE)}</s>",
    "json, after a label": f"Action: str_replace\nAction Input: {json.dumps(REPLACE)}\n",
    "apply_patch": call("apply_patch", input=ENVELOPE),
    "apply_patch, in a shell": call("shell", command=["apply_patch", ENVELOPE]),
    "here document": xml("execute_command", command=f"cd x && cat > {CPP} <<'EOF'\n{FIXED}EOF\n"),
    "python": fence(
        f"print(api.replace(path={CPP!r}, old={OLD!r},\n  new={NEW!r}))\n", "tool_code"
    ),
    "native": message_text(native("str_replace", **REPLACE)),
    "native, as json": json.dumps({"choices": [{"message": native("str_replace", **REPLACE)}]}),
    "native, anthropic": message_text([{"type": "tool_use", "name": "editor", "input": EDITOR}]),
    "native, custom": message_text(
        [{"type": "custom_tool_call", "name": "apply_patch", "input": ENVELOPE}]
    ),
    "native, an operation": message_text(
        [
            {
                "type": "apply_patch_call",
                "operation": {"type": "update_file", "path": CPP, "diff": f"@@\n{BODY}"},
            }
        ]
    ),
}


@each(CALLS)
def test_a_call_is_applied(reply):
    assert apply(reply).files == {CPP: FIXED}
    assert apply(reply.replace("\n", "\r\n")).files == {CPP: FIXED}
    assert apply(fence(HEADER_DIFF) + reply).files == {CPP: FIXED, HPP: FIXED_HEADER}
    assert CPP in " ".join(named_paths(reply))
    with pytest.raises(BadPatch, match="not a well-formed diff"):
        apply(reply, strict=True)


@each(CALLS)
def test_a_call_that_is_cut_off_is_never_left_out_quietly(reply):
    """Once the call has named its file, the rest of the reply is not graded alone."""
    start = reply.rindex(CPP) + len(CPP) + 20
    for end in range(start, len(reply), 7):
        try:
            files = apply(fence(HEADER_DIFF) + reply[:end]).files
        except BadPatch:
            continue
        assert CPP in files, reply[:end]


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (call("edit", path=CPP, old="count_;", new="n_;", replace_all=True), ("count_;", "n_;")),
        (call("edit", path=CPP, old="ush_back", new="ush_front"), ("push_back", "push_front")),
        (call("edit", path=CPP, old=f"{OLD}\n", new=""), (f"{OLD}\n", "")),
        (
            call("editor", command="insert", path=CPP, insert_line=1, new_str="int x;\n"),
            ('hpp"\n', 'hpp"\nint x;\n'),
        ),
        (
            xml("insert_content", path=CPP, line="1", content="int x;\n"),
            ("#include", "int x;\n#include"),
        ),
        (
            xml("insert_content", path=CPP, line="0", content="int x;\n"),
            (SOURCE, f"{SOURCE}int x;\n"),
        ),
        (call("append_file", path=CPP, content="int x;\n"), (SOURCE, f"{SOURCE}int x;\n")),
    ],
)
def test_what_each_tool_does(reply, text):
    assert apply(reply).files == {CPP: SOURCE.replace(*text)}


def test_files_are_created_moved_and_deleted():
    reply = (
        call("create_file", path="src/new.h", content="int x;\n")
        + call("move_file", old_path=CPP, new_path="src/moved.cpp")
        + f'<file_delete file_path="{HPP}" />'
    )
    files = apply(reply, may_create=lambda path: True).files
    assert files == {"src/new.h": "int x;\n", "src/moved.cpp": SOURCE, CPP: None, HPP: None}


@each(
    {
        "a pattern": xml("search_and_replace", path=CPP, search="2", replace="1", use_regex="true"),
        "a range": call("edit_lines", path=CPP, start_line=6, end_line=6, content=NEW),
        "an unknown tool": call("transmogrify", path=CPP, text=NEW, line=6),
        "an unknown edit": xml("modify_file", path=CPP, how="count by one"),
        "an undo": invoke("str_replace_editor", command="undo_edit", path=CPP),
        "no file": call("apply_edit", plan="count by one"),
        "two places": call("edit", path=CPP, old="return count_", new="return 0"),
        "an excerpt": call("edit_file", target_file=CPP, code_edit=f"// ... existing code\n{NEW}"),
        "one function": call("write_file", path=CPP, content="int Stack::pop() { return 0; }\n"),
        "no diff in the diff": xml("apply_diff", path=CPP, diff="count by one"),
        "single quotes": str({"name": "edit", "arguments": REPLACE}),
        "arguments cut off": message_text(
            {"tool_calls": [{"function": {"name": "run", "arguments": '{"path": "src/st'}}]}
        ),
        "sed": call("bash", command=f"sed -i 's/2/1/' {CPP}"),
        "sed, as words": call("shell", command=["sed", "-i", "s/2/1/", CPP]),
        "python": call("python", code=f"open({CPP!r}, 'w').write(text)"),
        "no closing tag": xml("str_replace", **REPLACE).replace("</new_str>", ""),
        "no closing parameter": invoke("editor", **EDITOR).replace("</parameter>", ""),
        "words in a call": "<tool_call>edit the source</tool_call>",
    }
)
def test_a_call_that_is_not_read_refuses_the_whole_reply(reply):
    with pytest.raises(BadPatch):
        apply(fence(HEADER_DIFF) + reply)


@each(
    {
        "write": xml("write_to_file", path="tests/visible.cpp", content="int main() {}\n"),
        "replace": call("edit", path="tests/visible.cpp", old="a", new="b"),
        "not read": call("edit_lines", path="tests/visible.cpp", start_line=1, content=""),
        "delete": call("delete_file", path="tests/visible.cpp"),
        "sed": call("bash", command="sed -i /assert/d tests/visible.cpp"),
    }
)
def test_a_call_outside_the_sources_is_tampering_or_is_dropped(reply):
    with pytest.raises(OutsideSources):
        apply(fence(DIFF) + reply)
    applied = apply_reply(fence(DIFF) + reply, SOURCES, exists=OTHERS.__contains__, outside="drop")
    assert (applied.files, applied.dropped) == ({CPP: FIXED}, ("tests/visible.cpp",))


def test_a_call_that_is_a_files_text_is_not_made():
    text = FIXED + f'auto example = R"(\n{call("delete_file", path=HPP)})";\n'
    replies = [fence(text, "cpp"), fence(text, ""), xml("write_to_file", path=CPP, content=text)]
    assert [apply(reply).files for reply in replies] == [{CPP: text}] * 3


def test_origins_are_the_lines_of_the_call():
    assert apply("Here:\n" + CALLS["write_to_file"]).origins[CPP][6] == 10
    assert apply("Here:\n" + CALLS["json"]).origins == {CPP: {6: 3}}
