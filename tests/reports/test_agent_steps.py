"""An agent's sample in the report, in Chromium."""

import json

import pytest

from evallock.editing.run_views import sample_view, stored_sample
from evallock.models.steps import Call, Step, Turn
from evallock.reports.html.agent_steps import told_steps
from evallock.runs.store import Run
from tests.reports.pages import HOSTILE
from tests.support import RIGHT, needs

pytestmark = needs("g++")

CALL = {"name": "bash", "arguments": json.dumps({"command": "make\nmake test", "seconds": 5})}
STEPS = [
    {"sent": [{"role": "user", "text": "Mend it."}], "calls": [CALL]},
    {"sent": [{"role": "tool", "text": json.dumps({"output": HOSTILE})}], "said": "Done."},
    {"sent": [{"role": "tool", "text": "{not JSON"}], "refusal": "Too long."},
]


def test_its_steps_stand_beside_its_diff_and_each_command_has_its_result(open_report, copied):
    work = {"ended_by": "steps", "exit_status": 1, "steps": STEPS}
    sample = "runs/base/wrap/1.json"
    page = open_report(copied.write({sample: copied.json(sample) | {"agent": work}}), "base")
    page.locator("#grid button").first.click()
    dialog = page.get_by_role("dialog")
    assert RIGHT in dialog.inner_text()
    assert "Its limit on steps stopped it, after 3 steps." in dialog.inner_text()
    for heading, texts in {
        "What the model was told": ["[user]\nMend it."],
        "1. bash make make test": ["command:\nmake\nmake test\nseconds: 5", HOSTILE],
        "2. Done.": ["[tool]\n{not JSON"],
        "3. Too long.": ["[refused]"],
    }.items():
        dialog.get_by_text(heading).click()
        shown = dialog.locator("details", has_text=heading).inner_text()
        assert [text for text in texts if text not in shown] == []
    for width, is_beside in ((1400, True), (400, False)):
        page.set_viewport_size({"width": width, "height": 800})
        diff, steps = (
            dialog.get_by_text(f"The agent's {name}").bounding_box() for name in ("diff", "steps")
        )
        assert (steps["x"] >= diff["x"] + diff["width"]) == is_beside


@pytest.mark.parametrize(
    ("result", "trouble"),
    [
        ('{"returncode": 2, "output": "x"}', "failed: exit 2"),
        ("<returncode>-9</returncode>\n<output>", "failed: exit -9"),
        ('{"output": "x", "metadata": {"exit_code": 1}}', "failed: exit 1"),
        ("Chunk ID: 7\nWall time: 0.1 seconds\nProcess exited with code 3\n", "failed: exit 3"),
        ("Exit code 127\nbash: mak: command not found", "failed: exit 127"),
        ("<tool_use_error>File has not been read yet.</tool_use_error>", "failed"),
        ("\x1b[01m<stdin>:1:13:\x1b[m \x1b[31merror: \x1b[mnope", "printed an error"),
        ("/bin/bash: line 1: mak: command not found\n", "printed an error"),
        ("test: t.cpp:5: int main(): Assertion `wrap(9, 4) == 1' failed.\n", "printed an error"),
        ('{"returncode": 0, "output": "Exit code 1"}', ""),
        ("Exit code: 0\nOutput:\nExit code: 1", ""),
        ("// Exit code 1 means a bad flag.", ""),
    ],
)
def test_a_failure_is_read_from_the_agent_s_frame_before_the_output(result, trouble):
    steps = [Step(calls=(Call("bash", "{}"),)), Step(sent=(Turn("tool", result),))]
    assert [told.trouble for told in told_steps(steps)] == ["", trouble, ""]


def test_a_failed_command_is_marked_and_has_no_colour_codes(open_report, copied):
    output = "10%\r100%\n\x1b[01;31m\x1b[Kerror:\x1b[m \x1b]8;;file:x\x07no\x1b]8;;\x07 ;"
    result = json.dumps({"returncode": 2, "output": output})
    steps = [STEPS[0], {"sent": [{"role": "tool", "text": result}], "said": "\x1b[1mDone."}]
    work = {"ended_by": "exit", "exit_status": 0, "steps": steps, "output": result[:-9]}
    sample = "runs/base/wrap/1.json"
    page = open_report(copied.write({sample: copied.json(sample) | {"agent": work}}), "base")
    page.locator("#grid button").first.click()
    assert page.locator(".trouble summary").all_inner_texts() == [
        "failed: exit 2 1. bash make make test"
    ]
    assert "output:\n100%\nerror: no ;" in page.text_content(".trouble")
    assert "[01;31m" not in page.content() and "[1m" not in page.content()
    run = Run(copied / "runs/base")
    view = sample_view(copied.load(), run, stored_sample(run, "wrap", "1"))
    assert "(failed: exit 2)" in str(view) and "[01;31m" not in str(view)
