"""How long VS Code takes to show the cases, from the first click on its Testing view.

python -m bench.explorer

It needs what scripts/setup-editors installs. Each round has a new window, whose first check has
ended. A project of ten cases is the baseline.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import expect

from bench.projects import case_id, make_project
from tests.editors.conftest import code_windows
from tests.support import Folder

ROUNDS = 3
# In the page, because Playwright looks again only after ever longer waits.
_CLICK_AND_WAIT = """async (button, name) => {
    const started = performance.now();
    button.click();
    const rows = () => [...document.querySelectorAll(".test-explorer .monaco-list-row")];
    while (!rows().some((row) => row.textContent.includes(name))) {
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - started) / 1000;
}"""


def seconds_to_show(root: Path) -> float:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch, code_windows(Path(scratch)) as open_folder:
        window = open_folder(Folder(root), path=path)
        expect(window.status).to_contain_text("locked")
        button = window.page.locator(".activitybar .codicon-test-view-icon")
        return button.evaluate(_CLICK_AND_WAIT, case_id(0))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (make_project(Path(scratch, str(cases)), cases) for cases in (10, 2000))
        rounds = [(seconds_to_show(few), seconds_to_show(many)) for _ in range(ROUNDS)]
    baseline, seconds = map(median, zip(*rounds, strict=True))
    print(f"2,000 cases show in {seconds:.2f} s, {seconds / baseline:.1f}x the time of ten")


if __name__ == "__main__":
    main()
