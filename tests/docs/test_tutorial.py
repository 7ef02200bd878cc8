"""The tutorial's commands, run as written in one shell, print what the tutorial shows."""

import re
import shlex

from markdown_it import MarkdownIt

from tests.support import CHECKOUT

END_OF_STEP = "<end of step>"


def steps():
    """Commands with their output. Installing is left to the test of the wheel."""
    text = (CHECKOUT / "docs/start/tutorial.md").read_text().partition("\n## 1. ")[2]
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    assert [fence.info for fence in fences] == ["sh", "text"] * (len(fences) // 2)
    return [(a.content, b.content) for a, b in zip(fences[::2], fences[1::2], strict=True)]


def excerpt(shown):
    """Whole lines, in order. Three dots stand for any text within a line."""
    lines = (".*".join(map(re.escape, line.split("..."))) for line in shown.splitlines())
    return r"\n(?:.*\n)*?".join(f"^{line}$" for line in lines)


def test_the_tutorial_runs_as_written(folder):
    script = f"exec 2>&1\nclone={shlex.quote(str(CHECKOUT))}\n"
    script += "".join(f"{code}echo '{END_OF_STEP}'\n" for code, _ in steps())
    *outputs, _ = folder.run("sh", "-c", script).stdout.split(END_OF_STEP)
    for (code, shown), output in zip(steps(), outputs, strict=True):
        assert re.search(excerpt(shown), output, re.M), f"{code}\n{output}"
    project = folder.below("first-eval")
    assert project.git("log", "--format=%s") == "Reword the prompt\nStart the project\n"
    assert project.git("status", "--short", "examples") == ""
