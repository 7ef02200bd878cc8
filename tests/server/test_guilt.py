"""The guilty sentence: its mark, its undoing, and the question before it is locked."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evallock.editing.sentence_edits import placed_sentences, undone
from tests.server.client import until
from tests.support import FILES, LOCK, MASKED, RIGHT, needs, wrap_patch

SYSTEM = "harness/system.txt"
BLAME, UNDO = "Blame: find what moved the score…", 'Undo only "Be clever."'
HARMLESS = "Be brief.\nName things well.\nStay calm. Mind the tests.\nEnd with a diff.\n"
GUILTY = HARMLESS.replace("calm. ", "calm. Be clever. ")


async def agreeing(start, repo, kind="vscode"):
    ide = await start(repo, kind)
    ide.answer = lambda question: question.actions[0].title
    return ide


async def marked(ide, path):
    """The line and the words of each mark."""
    await ide.settle()
    lines, warning = ide.text(path).split("\n"), types.DiagnosticSeverity.Warning
    ranges = [found.range for found in ide.diagnostics(path) if found.severity == warning]
    return [
        (x.start.line + 1, lines[x.start.line][x.start.character : x.end.character]) for x in ranges
    ]


@needs("g++")
async def test_from_no_baseline_to_undoing_the_sentence_alone(start, repo, model):
    ide = await agreeing(start, repo)
    ide.open(SYSTEM)
    ide.type(SYSTEM, "Be brief.\n", GUILTY)
    blame = await ide.act(SYSTEM, BLAME, 3)
    assert "needs a baseline" in ide.questions[0].message
    assert not any("clever" in seen.text for seen in model.requests[:5])
    assert repo.json(LOCK)["baseline_run_id"] == blame["baseline"]

    _, mark = await ide.sees(SYSTEM, ("drift", 3), ("evidence", 4))
    assert await marked(ide, SYSTEM) == [(4, "Be clever.")]
    assert mark.message.startswith("this sentence is to blame for 1 case: wrap (5/5 to 0/5)\n")
    assert "All the edits together: -100 points" in mark.message

    ide.type(SYSTEM, "You write", "Hello.\n\nYou write")
    ide.type(SYSTEM, "Stay calm.", "Stay very calm.")
    assert await marked(ide, SYSTEM) == [(6, "Be clever.")]
    await ide.execute((await ide.lenses(SYSTEM))["To blame for wrap"])
    assert "Be clever." in (await until(ide.shown_files))[0].read_text()
    assert "Restore the locked text of lines 5 to 7" in await ide.actions(SYSTEM, 6)

    ide.answer, lock = (lambda question: None), repo.read(LOCK)
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 6)
    assert '"Be clever." hurt wrap' in ide.questions[-1].message
    assert repo.read(LOCK) == lock

    typed = ide.text(SYSTEM)
    await ide.act(SYSTEM, UNDO, 6)
    assert ide.text(SYSTEM) == typed.replace("Be clever. ", "")
    assert await marked(ide, SYSTEM) == []
    assert (await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 5))["written"]

    # The terminal says so too, and the mark outlives the re-lock until there is a new baseline.
    ide.type(SYSTEM, "Mind the", "Be clever. Mind the")
    ide.save(SYSTEM)
    assert 'measured as harmful. In harness/system.txt, "Be' in repo.evallock("lock").stdout
    await ide.sees(SYSTEM, ("evidence", 6))
    repo.commit("Lock it anyway")
    repo.edit(SYSTEM, "Hello", "Good day")
    assert "harmful" not in repo.evallock("lock").stdout
    await ide.run("baseline", id=blame["experiment"]["run_b"])
    await ide.sees(SYSTEM)


@needs("g++")
@pytest.mark.parametrize(
    ("path", "text", "added", "words"),
    [
        (
            "bot.yaml",
            "n: 1\nsystem: |\n  Hi.\n  Bye.\n",
            "  Né, calm.\n  Be clever.\n  Go.\n",
            "  Bye",
        ),
        ("bot.py", 'n = 1\nsystem = "Hi.\\nBye."\n', "Né, calm.\\nBe clever.\\nGo.\\n", "Bye"),
    ],
)
async def test_a_sentence_of_a_value_is_marked_and_undone(
    start, repo, model, path, text, added, words
):
    settings = f'{repo.read("evallock.toml")}[paths]\nsystem = "{path}#system"\n'
    repo.write({path: text, "evallock.toml": settings}).lock()
    ide = await agreeing(start, repo)
    await ide.settle()
    ide.open(path)
    ide.type(path, words, added + words)
    await ide.run("blame")
    [(line, marked_words)] = await marked(ide, path)
    assert marked_words == "Be clever."
    typed = ide.text(path)
    await ide.act(path, UNDO, line)
    assert ide.text(path) == typed.replace("  Be clever.\n", "").replace("Be clever.\\n", "")


@needs("g++")
async def test_a_guilty_parameter_and_a_harmful_replay(start, repo, model):
    model.script = lambda seen: wrap_patch(MASKED if seen.body["temperature"] > 0.5 else RIGHT)
    ide, minimal = await agreeing(start, repo), await start(repo, "minimal")
    ide.open("evallock.toml")
    ide.type("evallock.toml", "0.2", "0.9")
    await ide.run("replay")
    await ide.run("blame")
    assert await marked(ide, "evallock.toml") == [(2, "temperature")]
    ide.save("evallock.toml")
    await minimal.run("relock")
    assert "The change to decode.temperature scored -100 points" in minimal.messages[-1]
    await ide.act("evallock.toml", "Undo the change to `temperature`", 2)
    assert ide.text("evallock.toml").startswith(FILES["evallock.toml"])


@pytest.mark.parametrize(
    ("old", "new", "guilty", "wanted"),
    [
        ("A.\n", "A. B. C.\n", "B.", "A. C.\n"),
        ("A.\n", "A. B. C.\nD.\n", "C.", "A. B.\nD.\n"),
        ("A.\n\nZ.\n", "A.\nB.\nC.\n\nZ.\n", "C.", "A.\nB.\n\nZ.\n"),
        ("A.\n", "B.\nC.\nA.\n", "B.", "C.\nA.\n"),
        ("A.\n", "A.\nB.\n\nC.\n", "C.", "A.\nB.\n"),
        ("Be very brief. Z.\n", "Be very bold. Y.\n", "Be very bold.", "Be very brief. Y.\n"),
        ("A. B. Be very calm.\n", "A. Be very kind.\n", "", "A. B. Be very kind.\n"),
    ],
)
def test_undoing_leaves_the_other_sentences_and_their_spacing(old, new, guilty, wanted):
    [placed] = [x for x in placed_sentences(old, new) if new[x.start : x.end] == guilty]
    assert undone(new, placed, placed.splice) == wanted


@given(st.lists(st.tuples(st.sampled_from([" ", "\n", "\n\n", "\n  "]), st.booleans()), max_size=8))
def test_undoing_a_new_sentence_removes_its_words_and_no_others(parts):
    pieces = [
        (f"Rule {'x' * number}.{gap}", is_new) for number, (gap, is_new) in enumerate(parts, 1)
    ]
    old, new = "".join(x for x, is_new in pieces if not is_new), "".join(x for x, _ in pieces)
    for placed in placed_sentences(old, new):
        if not placed.splice.was:
            sentence = new[placed.start : placed.end]
            assert undone(new, placed, placed.splice).split() == new.replace(sentence, "").split()
