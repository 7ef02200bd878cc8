"""An agent's sample in the report, in Chromium."""

import json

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
