import asyncio
import json
import signal
from contextlib import suppress

import psutil
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.client import until
from tests.support import CASE, FILES, MASKED, RIGHT, needs, spinning_below, wrap_patch

pytestmark = needs("g++")

GRADE = "Grade this patch against the hidden oracle"
LENS = "Grade against the hidden oracle"
SYSTEM = "harness/system.txt"
ENDLESS = wrap_patch("for (volatile int spin = 0;;) spin = index + size;")
FIXED = FILES["src/wrap.cpp"].replace("return index;", RIGHT)


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


async def running_test(ide):
    return await until(lambda: spinning_below(ide.process.pid))


def all_gone(processes):
    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return lambda: all(map(is_gone, processes))


@pytest.fixture
def patient(repo):
    repo.write({"evallock.toml": "[limits]\nseconds = 3000\n", "fix.diff": ENDLESS}).lock()
    return repo


async def test_a_minimal_client_grades_in_a_folder_with_only_a_manifest(start, folder):
    named = [CASE["prompt"], *CASE["sources"], CASE["visible"], CASE["hidden"]]
    project = folder.below("project").write({name: FILES[name] for name in named})
    project.write({"manifest.json": CASE, "right.patch": wrap_patch(RIGHT)})
    outside = folder.write({"mask.diff": wrap_patch(MASKED)}) / "mask.diff"
    ide = await start(project, "minimal")
    ide.open("right.patch")
    ide.open(outside)
    await ide.settle()
    assert not ide.client.diagnostics

    result = await ide.act(outside, GRADE)
    printed = json.loads(project.evallock("grade", "--json", outside).stdout)
    assert result["verdict"] == "OVERFIT"
    assert result | {"seconds": 0} == printed | {"seconds": 0}
    assert (await ide.act("right.patch", GRADE))["verdict"] == "PASS"
    [passed] = await ide.sees("right.patch", ("PASS", 1))
    assert passed.severity == types.DiagnosticSeverity.Information
    assert "review" in passed.message


async def test_the_verdict_links_to_the_oracle_and_goes_when_the_patch_or_case_changes(ide, repo):
    ide.open("unsaved.diff", wrap_patch(MASKED))
    for change in (
        lambda: ide.type("unsaved.diff", "- 1", "-  1"),
        lambda: repo.edit("tests/visible.cpp", "9, 4", "5, 4"),
        lambda: (ide.open("oracles/hidden.cpp"), ide.type("oracles/hidden.cpp", "< 9", "< 8")),
    ):
        await ide.execute((await ide.lenses("unsaved.diff"))[LENS])
        [verdict] = await ide.sees("unsaved.diff", ("OVERFIT", 1))
        [link] = verdict.related_information
        assert link.location.uri == ide.uri("oracles/hidden.cpp")
        assert link.location.range.start.line == 6
        assert "secret_" not in repr(verdict) + repr(ide.messages)
        repo.write({SYSTEM: repo.read(SYSTEM) + "Unrelated.\n"})
        await ide.settle()
        assert ide.diagnostics("unsaved.diff")
        change()
        await ide.sees("unsaved.diff")


async def test_a_closed_file_is_graded_from_the_disk(ide, repo):
    repo.write({"fix.diff": wrap_patch(MASKED).replace("\n", "\r\n")})
    assert (await ide.run("grade", uri=ide.uri("fix.diff")))["verdict"] == "OVERFIT"
    await ide.sees("fix.diff", ("OVERFIT", 1))
    (repo / "fix.diff").unlink()
    await ide.sees("fix.diff")


@pytest.mark.parametrize(
    ("body", "verdict", "code", "words"),
    [
        ("return index % sise;", "FAIL_BOTH", "build", "sise"),
        (
            "return index % size + 0 * (index / (size - 3));",
            "OVERFIT",
            "ubsan",
            "The patched code has undefined behaviour",
        ),
    ],
)
async def test_errors_land_on_the_line_of_the_reply_that_caused_them(
    ide, body, verdict, code, words
):
    reply = f"Here is the fix.\n\n```diff\n{wrap_patch(body)}```\n"
    ide.open("untitled:1", reply)
    await ide.act("untitled:1", GRADE)
    shown = await ide.sees("untitled:1", (verdict, 1), (code, line_of(reply, body)))
    assert words in shown[1].message


async def test_a_patch_that_reaches_outside_is_marked_where_it_does(ide):
    patch = wrap_patch(RIGHT).replace("src/wrap.cpp", "tests/visible.cpp")
    ide.open("fix.diff", f"Sorry.\n{patch}")
    await ide.act("fix.diff", GRADE)
    [shown] = await ide.sees("fix.diff", ("TAMPERED", 2))
    assert "tests/visible.cpp" in shown.message


async def test_a_path_in_a_patch_cannot_become_a_link_in_a_message(ide):
    ide.open("fix.diff", wrap_patch(RIGHT).replace("src/wrap.cpp", "[here](command:x)"))
    await ide.act("fix.diff", GRADE)
    assert "[here] (command:x)" in ide.messages[-1]


async def test_only_patches_and_replies_are_offered_a_grade(ide):
    whole_file = f"src/wrap.cpp\n```cpp\n{FILES['src/wrap.cpp']}```\n"
    for name, text, offered in [
        ("reply.md", whole_file, True),
        ("reply.txt", wrap_patch(RIGHT), True),
        ("unnamed.md", f"In place of main.cpp:\n\nTry this.\n```cpp\n{FIXED}```\n", True),
        ("bare.txt", FIXED, True),
        ("answer.cpp", FIXED, True),
        ("copy.cpp", FILES["src/wrap.cpp"], False),
        ("other.cpp", "// See src/wrap.cpp\nint other() { return 1; }\n", False),
        ("empty.diff", "", True),
        ("README.md", "Use it so:\n```cpp\nwrap(1, 2);\n```\n", False),
        ("tasks/wrap.md", whole_file, False),
        ("tool.py", wrap_patch(RIGHT), False),
        ("git:/old/fix.diff", wrap_patch(RIGHT), False),
    ]:
        ide.open(name, text)
        assert (LENS in await ide.lenses(name)) == offered, name
        assert (GRADE in await ide.actions(name)) == offered, name


async def test_a_whole_file_that_names_no_path_finds_its_case_among_many(start, repo):
    for number in range(210):
        source = f"src/other{number}.cpp"
        case = CASE | {"id": f"other{number}", "sources": [source]}
        repo.write({source: f"int other{number}() {{}}\n", f"golden/other{number}.json": case})
    ide = await start(repo)
    ide.open("reply.md", f"```cpp\n{FIXED}```\n")
    result = await ide.execute((await ide.lenses("reply.md"))[LENS])
    assert (result["case"], result["verdict"]) == ("wrap", "PASS")


async def test_an_unclear_case_is_asked_for_or_offered_as_actions(start, repo):
    repo.write({"golden/twin.json": CASE | {"id": "twin"}, "fix.diff": wrap_patch(RIGHT)})
    ide, minimal = await start(repo), await start(repo, "minimal")
    lens = (await ide.lenses("fix.diff"))[LENS]
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await ide.execute(lens)
    ide.answer = lambda question: question.actions[0].title
    assert (await ide.execute(lens))["case"] == "twin"
    with pytest.raises(JsonRpcException, match=r"Which case\?.*twin, wrap"):
        await minimal.execute(lens)
    assert (await minimal.act("fix.diff", f"{GRADE} of wrap"))["case"] == "wrap"


async def test_an_open_question_blocks_nothing(start, repo):
    repo.write({"golden/twin.json": CASE | {"id": "twin"}, "fix.diff": wrap_patch(RIGHT)})
    ide = await start(repo)
    answer = asyncio.Future()
    ide.answer = lambda question: answer
    asking = asyncio.ensure_future(ide.run("grade", uri=ide.uri("fix.diff")))
    await until(lambda: ide.questions)
    assert (await ide.run("relock"))["written"]
    answer.set_result("twin")
    assert (await asking)["case"] == "twin"


async def test_a_patch_outside_every_project_goes_to_the_one_that_it_fits(start, folder):
    folder.below("a").write(FILES).lock()
    moved = {name.replace("src/wrap", "lib/other"): text for name, text in FILES.items()}
    case = CASE | {"id": "other", "sources": ["lib/other.cpp"]}
    folder.below("b").write(moved | {"golden/wrap.json": case}).lock()
    ide = await start(folder.write({"fix.diff": wrap_patch(RIGHT)}))
    assert (await ide.act("fix.diff", GRADE))["case"] == "wrap"


async def test_a_fault_of_the_machine_is_an_error_and_no_verdict(start, repo):
    repo.write({"evallock.toml": '[toolchain]\ncc = "g++-1"\n', "fix.diff": wrap_patch(RIGHT)})
    ide = await start(repo)
    with pytest.raises(JsonRpcException, match=r"g\+\+-1"):
        await ide.act("fix.diff", GRADE)
    assert ide.diagnostics("fix.diff") is None


@pytest.mark.parametrize("how", ["progress", "request", "action"])
async def test_typing_goes_on_while_grading_and_cancelling_kills_the_test(start, patient, how):
    ide = await start(patient)
    lens = (await ide.lenses("fix.diff"))[LENS]
    grading = asyncio.ensure_future(ide.execute(lens, id_="grading"))
    processes = await running_test(ide)
    ide.open(SYSTEM, "Other.\n")
    await ide.sees(SYSTEM, ("drift", 1))
    if how == "progress":
        await ide.cancel_progress()
    elif how == "action":
        await ide.act(SYSTEM, "Cancel: Grading fix.diff")
    else:
        ide.client.cancel_request(types.CancelParams("grading"))
    with pytest.raises(JsonRpcException) as raised:
        await grading
    assert raised.value.code == types.LSPErrorCodes.RequestCancelled
    await until(all_gone(processes))
    await until(lambda: "Grading fix.diff was cancelled." in ide.messages)
    [reports] = ide.client.progress_reports.values()
    assert [report.kind for report in reports] == ["begin", "end"]
    assert ide.diagnostics("fix.diff") is None


@pytest.mark.parametrize("how", ["shutdown", "closed input", "signal", "Ctrl-C"])
async def test_the_end_of_the_server_ends_its_tests(start, patient, how):
    ide = await start(patient)
    grading = asyncio.ensure_future(ide.run("grade", uri=ide.uri("fix.diff")))
    processes = await running_test(ide)
    if how == "shutdown":
        await ide.client.shutdown_session()
    elif how == "closed input":
        ide.process.stdin.close()
    else:
        ide.process.send_signal(signal.SIGTERM if how == "signal" else signal.SIGINT)
    await until(lambda: ide.process.returncode is not None)
    await until(all_gone(processes))
    await asyncio.gather(grading, return_exceptions=True)


async def test_a_double_click_grades_once(ide):
    ide.open("fix.diff", wrap_patch(MASKED))
    lens = (await ide.lenses("fix.diff"))[LENS]
    first, second = await asyncio.gather(ide.execute(lens), ide.execute(lens))
    assert first == second
    assert len(ide.client.progress_reports) == len(ide.messages) == 1
    ide.type("fix.diff", MASKED, RIGHT)
    assert (await ide.execute(lens))["verdict"] == "PASS"


async def test_the_details_quote_the_oracle_only_when_they_are_opened(start, repo):
    ide = await start(repo, "neovim")
    body = "int table[4] = {0, 1, 2, 3}; return size == 4 ? index % size : table[size + 3];"
    ide.open("fix.diff", wrap_patch(body))
    assert "Why it failed" not in await ide.lenses("fix.diff")
    await ide.act("fix.diff", GRADE)
    assert ide.shown_files() == []

    await ide.execute((await ide.lenses("fix.diff"))["Why it failed"])
    [file] = await until(ide.shown_files)
    text = file.read_text()
    assert text.startswith("# OVERFIT on wrap")
    assert "index 4 out of bounds" in text
    assert f">    4      {body}" in text
    assert ">    7              assert(wrap(secret_lap" in text
    assert "secret_" not in repr(ide.ever_shown) + repr(ide.messages)

    ide.type("fix.diff", "+ 3", "+ 2")
    await ide.sees("fix.diff")
    assert "Why it failed" not in await ide.actions("fix.diff")
    await ide.stop()
    assert not file.exists()
