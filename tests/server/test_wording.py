import pytest
from pygls.exceptions import JsonRpcException

from evallock.editing.wording import error_for_editor
from evallock.errors import EvallockError, UsageError
from tests.support import RIGHT, needs, wrap_patch


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (
            EvallockError("another evallock is on a-1. Wait for it, or choose another --id."),
            "Another evallock is on a-1. Wait for it.",
        ),
        (
            EvallockError("this machine is too busy. Lower --jobs, or try later."),
            "This machine is too busy. Lower --jobs (on the command line), or try later.",
        ),
        (
            EvallockError("git lacks it. Fetch more history, or name a commit with --against."),
            "Git lacks it. Fetch more history.",
        ),
        (
            EvallockError("src/a.cpp is gone. Take one with `git checkout --ours`."),
            "src/a.cpp is gone. Take one with `git checkout --ours`.",
        ),
        (
            UsageError("add a table, such as:\n[model]\nname = 'x'"),
            "Add a table, such as:\n[model]\nname = 'x'",
        ),
        (
            EvallockError("the oracle does not build:\nhidden.cpp:3: secret"),
            "The oracle does not build.",
        ),
    ],
)
def test_errors_are_worded_for_an_editor(error, shown):
    assert error_for_editor(error) == shown


async def test_advice_names_the_quick_fix_and_not_the_terminal(start, repo, model):
    repo.edit("harness/system.txt", "brief", "terse")
    ide = await start(repo)
    [drift] = await ide.sees("harness/system.txt", ("drift", 2))
    advice = 'Use the quick fix "Replay" to measure the change, or "Re-lock" to accept it.'
    assert drift.message.endswith(advice)
    titles = await ide.actions("harness/system.txt", 2)
    assert {"Replay", "Re-lock"} <= {title.split()[0] for title in titles}


@needs("g++")
async def test_what_an_error_leaves_out_opens_on_purpose(start, repo):
    repo.write({"oracles/hidden.cpp": "int secret_line(}\n", "a.diff": wrap_patch(RIGHT)})
    ide = await start(repo)
    with pytest.raises(JsonRpcException, match='"Show the Last Error" shows more'):
        await ide.run("grade", uri=ide.uri("a.diff"))
    assert "expected" not in repr(ide.messages)
    assert "error: expected" in (await ide.run("lastError"))["text"]
