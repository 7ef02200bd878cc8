import asyncio
import re

import msgspec
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evallock.editing.weaknesses import line_in_diff
from evallock.project.raw_tasks import mark_of
from evallock.strengthen import store
from evallock.strengthen.proposals import CaseProposal, Dispute, Dissent, NewCheck, SurvivingMutant
from tests.strengthen.test_ordinary import NO_CENTURIES, ORACLE, RIGHT, STUB, graded_run, leap_years
from tests.support import CASE, diff, needs

HIDDEN, FIX = "oracles/hidden.cpp", "oracles/reference.diff"
# The oracle has no year so early.
_EARLY = "if (year < 1582)\n        return year % 4 ? 365 : 366;\n    "
JULIAN = diff("days.h", STUB, STUB.replace("return 365", f"{_EARLY}return {RIGHT}"))


async def codes(ide, path):
    await ide.settle()
    return {(found.code, found.range.start.line + 1) for found in ide.diagnostics(path) or ()}


@needs("g++")
async def test_strengthen_tries_the_latest_run_and_marks_the_oracle(start, folder):
    project = leap_years(folder)
    project.lock()
    graded_run(project, "old", NO_CENTURIES)
    ide = await start(project, "neovim")
    ide.open(HIDDEN)
    ide.type(HIDDEN, "Odd", "Even")
    with pytest.raises(JsonRpcException, match=r"Save oracles/hidden\.cpp first"):
        await ide.run("strengthen")
    ide.close(HIDDEN)

    assert "Strengthen this case" in await ide.actions("golden/leap.json")
    proposal = await ide.run("strengthen", max_mutants=0)
    assert await codes(ide, HIDDEN) == {("new-check", 6), ("dispute", 6)}
    assert proposal["disputes"][0]["input"] in await ide.hover(HIDDEN, 6)
    shown = ide.client.shown_documents[-1]
    assert (shown.uri, shown.selection.start.line + 1) == (ide.uri(HIDDEN), 6)


@needs("g++")
async def test_an_audit_marks_the_open_fix_until_the_oracle_changes(start, folder):
    project = leap_years(folder).write({FIX: JULIAN})
    project.lock()
    ide = await start(project, "neovim")
    await ide.run("audit")
    assert re.fullmatch(r"leap is sound, but .* \d+ mutants and misses 1 line .*", ide.messages[-1])
    [shown] = ide.client.shown_documents
    assert (shown.uri, shown.selection.start.line + 1) == (ide.uri(FIX), 8)
    assert await codes(ide, FIX) == set()

    ide.open(FIX)
    _, unreached, _ = await ide.sees(FIX, ("mutant", 8), ("unreached", 9), ("mutant", 10))
    assert list(unreached.tags) == [types.DiagnosticTag.Unnecessary]
    assert "`1582` becomes `1583`" in await ide.hover(FIX, 8)
    assert "Strengthen leap" in await ide.actions(FIX, 9)
    assert "1582" not in repr(ide.ever_shown) + repr(ide.messages)
    project.edit(HIDDEN, "2023", "1023")
    await ide.sees(FIX)


async def test_a_stored_proposal_is_marked_and_decided_in_place(start, folder):
    project = leap_years(folder)
    project.lock()
    ide, loaded = await start(project, "neovim"), project.load()
    end, years = ORACLE.index("\n}"), (1900, 2100, 2200, 2300)
    *checks, last = (
        NewCheck(str(x), HIDDEN, end, 6, f"    assert(days({x}) == 365);", "") for x in years
    )
    dispute = Dispute(last.id, "days(2300)", "365", (Dissent("366", ("old/leap/1",)),), 0, 1, last)
    survivor = SurvivingMutant("days.h", 4, "400 to 401", "")
    found = CaseProposal("leap", tuple(checks), (dispute,), survivors=(survivor,))
    store.save(loaded, store.StoredProposal(store.digest_of(loaded, loaded.case("leap")), found))
    proposal = msgspec.to_builtins(found)
    assert await codes(ide, HIDDEN) == {("new-check", 6), ("dispute", 6)}
    fixed = next(n for n, x in enumerate(project.read(FIX).split("\n"), 1) if "% 400" in x)
    assert await codes(ide, FIX) == {("mutant", fixed)}
    assert proposal["survivors"][0]["change"] in await ide.hover(FIX, fixed)
    assert proposal["disputes"][0]["input"] in await ide.hover(HIDDEN, 6)
    assert "days(" not in repr(ide.ever_shown) + repr(ide.messages)

    # Another editor sees the same, and follows each decision.
    other = await start(project, "minimal")
    assert await codes(other, HIDDEN) == await codes(ide, HIDDEN)
    for title in await ide.actions(HIDDEN, 6):
        if title.startswith("Dismiss the disputed"):
            await ide.act(HIDDEN, title, 6)
    await other.sees(HIDDEN, ("new-check", 6))
    assert project.read(HIDDEN) == ORACLE

    first, *rest = (check["code"].strip() for check in proposal["checks"])
    accept = (await ide.actions(HIDDEN, 6))[f"Accept `{first}`"].command
    await asyncio.gather(ide.execute(accept), ide.execute(accept))
    assert project.read(HIDDEN) == ORACLE.replace("}", f"    {first}\n}}")
    await ide.execute((await ide.lenses(HIDDEN))[f"Accept {len(rest)} new checks"])
    assert all(code in project.read(HIDDEN) for code in rest)
    assert await codes(ide, HIDDEN) == {("drift", 7)}


@pytest.mark.parametrize("prompt", ["tasks/wrap.md", "tasks.yaml#wrap"])
async def test_a_raw_and_unfair_task_has_quick_fixes(start, repo, prompt):
    task, path = repo.read("tasks/wrap.md"), prompt.partition("#")[0]
    case = CASE | {"prompt": prompt, "needs": ["wrap_twice", "too far"], "raw_task": mark_of(task)}
    repo.write({"golden/wrap.json": case, "tasks.yaml": f"wrap: |\n  {task}"}).lock()
    ide = await start(repo)
    ide.open(path)
    assert {code for code, _ in await codes(ide, path)} == {"unfair", "raw-task"}
    assert "evallock" not in "".join(found.message for found in ide.diagnostics(path))
    await ide.act(path, "Accept the task of wrap as it is")
    assert {code for code, _ in await codes(ide, path)} == {"unfair"}
    await ide.act(path, "Add what the tests of wrap need")
    assert {code for code, _ in await codes(ide, path)} == {"drift"}


def test_a_line_of_a_file_is_found_in_the_diff_that_makes_it():
    old = "".join(f"line {number}\n" for number in range(1, 31))
    new = old.replace("line 3\n", "").replace("line 20\n", "++ new\n")
    both = diff("a.c", old, new) + diff("src/a.c", old, new.replace("++ new", "theirs"))
    rows = ["", *both.split("\n")]
    assert rows[line_in_diff(both, "a.c", 19)] == "+++ new"
    assert rows[line_in_diff(both, "src/a.c", 19)] == "+theirs"
    assert rows[line_in_diff(both, "src/a.c", 29)] == " line 23"
    assert line_in_diff("A whole file.\n", "a.c", 5) == 1
