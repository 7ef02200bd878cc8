import re

import pytest
from pygls.exceptions import JsonRpcException

from demo.spans import FIRST
from evallock.editing.add_options import mining_options
from evallock.editing.completion import suggestions
from evallock.editing.replies import candidate_cases
from evallock.editing.results import grade_remarks
from evallock.editing.wording import error_for_editor
from evallock.errors import UsageError
from evallock.importing.commits.mining import MiningOptions
from evallock.importing.commits.recipes import Recipe
from evallock.repositories.clones import clones_folder
from evallock.verdicts import Grade, Outcome, Verdict
from tests.repositories import (
    FIX,
    HALF_STRICT,
    LOOSE,
    STRICT,
    RepositoryProject,
    edit,
    overlap_patch,
)
from tests.server.client import until
from tests.support import diff, needs

GRADE = "Grade this patch against the hidden oracle"
LENS = "Grade against the hidden oracle"
WHOLE = FIRST["src/span.cpp"].replace(LOOSE, STRICT)


@pytest.fixture
def spans(folder):
    return RepositoryProject(folder)


@needs("g++", "cmake")
async def test_the_grade_action_gives_each_verdict_and_quotes_no_oracle(start, spans):
    ide = await start(spans)

    async def shown(reply, *wanted):
        name = f"reply{len(ide.texts)}.md"
        ide.open(name, reply)
        await ide.act(name, GRADE)
        return await ide.sees(name, *wanted)

    [passed] = await shown(FIX + diff("NEWS", "", "Fixed.\n"), ("PASS", 1))
    assert "Left out, as no source of the case: NEWS." in passed.message
    await shown(f"```cpp\n{WHOLE}```\n", ("PASS", 1))

    [unfixed] = await shown(overlap_patch(f"return {HALF_STRICT};"), ("UNFIXED", 1))
    assert "An assertion failed when the test span ran (tests/span_test.cpp:" in unfixed.message
    assert not unfixed.related_information
    why = (await ide.act("reply2.md", "Why it failed"))["text"]
    assert re.search(r"The test, at tests/span_test.cpp:(\d+)\n[^#]*\n> +\1 .*assert.*seam", why)
    [broke] = await shown(FIX + edit("src/parse.c", "== 2", "== 1"), ("BROKE_TESTS", 1))
    assert "when the test parse ran" in broke.message

    typo = overlap_patch("return lefty;")
    line = typo[: typo.index("lefty")].count("\n") + 1
    assert "lefty" in (await shown(typo, ("FAIL_BOTH", 1), ("build", line)))[1].message
    assert "seam" not in repr(ide.ever_shown) + repr(ide.messages)


@needs("g++", "cmake")
async def test_a_case_is_added_from_a_commit(start, spans):
    ide = await start(spans, "neovim")
    [rejected] = await ide.run("add", repository="../the clone", commit="start")
    assert ide.messages[-1] == f"No case was added: {rejected['notes'][0]}."

    [added] = await ide.run("add", repository="../the clone", commit="fix")
    case = spans.load().case(added["case"])
    assert (case.repository.url, case.fail_to_pass) == ("../the clone", ("span",))
    await until(lambda: spans / case.prompt in ide.shown_files())
    steps = [
        getattr(x, "message", "") for each in ide.client.progress_reports.values() for x in each
    ]
    assert any(re.search(r"\(\d+ of \d+\)", step or "") for step in steps)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--jobs 2", "not `--jobs, 2`"),
        ('--test-command "make', "no closing quotation"),
        ("--cmake-option -DX=1", "expected one argument"),
        ("--cmake-option=-DX=1 --build-command=make", "only one of"),
        ("--test-command=", "must not be empty"),
        ("--test-command=a=x --test-command=a=y", "two test commands are named `a`"),
    ],
)
def test_wrong_options_of_add_are_explained(line, complaint):
    with pytest.raises(UsageError, match=complaint) as raised:
        mining_options(line)
    assert "command line" not in error_for_editor(raised.value)


def test_the_options_of_add_mean_what_they_do_on_the_command_line():
    line = "--meson-option=-Da=b --test-command 'unit=make check' --test-command 'CC=cc make'"
    tests = {"unit": "make check", "CC=cc make": "CC=cc make"}
    recipe = Recipe(meson_options=("-Da=b",), test_commands=tests)
    assert mining_options(f"{line} --tests 'qa/**' --force") == MiningOptions(
        ("qa/**",), recipe, True
    )


async def test_the_diff_of_a_cases_tests_is_not_offered_a_grade(start, spans):
    ide, case = await start(spans), spans.load().case("fix")
    for path in (case.hidden_patch, case.reference.patch):
        ide.open(path)
        assert (LENS in await ide.lenses(path)) == (path != case.hidden_patch)


async def test_offering_a_grade_does_not_read_the_repository(start, spans):
    case = spans.json("golden/fix.json")
    case["repository"]["url"] = spans.clone.path.as_uri()
    spans.write({"golden/fix.json": case, "golden/twin.json": case | {"id": "twin"}})
    clones = set(clones_folder().glob("*.git"))
    ide, minimal = await start(spans), await start(spans, "minimal")
    for name, text, offered in [
        ("reply.txt", FIX, True),
        ("reply.md", f"```cpp\n{WHOLE}```\n", True),
        ("README.md", f"```cpp\n{WHOLE}```\n", False),
        ("design.md", "Say:\n```cpp\nint main() {\n    return 0;\n}\n```\n", False),
        ("any.reply", "```cpp\nint main() {\n    return 0;\n}\n```\n", True),
        ("notes.md", "```sh\nmake\n```\n", False),
    ]:
        ide.open(name, text)
        assert (LENS in await ide.lenses(name)) == offered, name
        assert (GRADE in await ide.actions(name)) == offered, name
    minimal.open("reply.txt", FIX)
    assert set(await minimal.actions("reply.txt")) == {f"{GRADE} of fix", f"{GRADE} of twin"}
    assert set(clones_folder().glob("*.git")) == clones


async def test_a_missing_clone_is_an_error_and_no_verdict(start, spans):
    spans.clone.path.rename(spans.clone.path.with_name("moved"))
    ide = await start(spans.write({"fix.diff": FIX}))
    with pytest.raises(JsonRpcException, match="the clone is not there"):
        await ide.act("fix.diff", GRADE)
    assert ide.diagnostics("fix.diff") is None


@pytest.mark.parametrize(
    ("typed", "labels"),
    [('"sources": ["ora', []), ('"show": ["ora', []), ('"hidden_patch": "ora', ["oracles/"])],
)
def test_completion_offers_the_projects_paths_only_where_they_are_meant(spans, typed, labels):
    found = suggestions(spans.load(), "golden/fix.json", "{" + typed)
    assert [x.label for x in found if x.label.startswith("ora")] == labels


def test_a_diagnostic_names_only_tests_that_the_case_lists(spans):
    case = spans.with_keys(pass_to_pass=["parse::Empty"]).load().case("fix")
    failed = Outcome("fail", "assert", tests=("span::Secret", "parse::Empty", "parse::Other", "x"))
    grade = Grade(patch="-", case="fix", verdict=Verdict.UNFIXED, hidden=failed)
    [(found, _)] = grade_remarks(case, grade)
    assert found.advice == "An assertion failed when the tests span, parse::Empty ran."


def test_a_repository_that_is_gone_does_not_stop_the_choice_of_a_case(spans):
    case = spans.json("golden/fix.json")
    case["repository"]["url"] = "../gone"
    spans.write({"golden/fix.json": case, "golden/twin.json": case | {"id": "twin"}})
    other = "--- a/lib/x.c\n+++ b/lib/x.c\n@@ -1 +1 @@\n-a\n+b\n"
    assert candidate_cases(spans.load(), other, None) == (["fix", "twin"], False)
    assert candidate_cases(spans.load(), FIX, None) == (["fix", "twin"], True)
