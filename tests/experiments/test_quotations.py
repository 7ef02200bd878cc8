"""A reply that quotes an oracle, or the comments of the reference fix."""

import json
import sys

import pytest

from evallock.leaks.diffs import read_diff
from evallock.models.steps import AgentWork, Call, Step, Turn
from evallock.runs.quotations import Quotations
from evallock.runs.records import WITHHELD, Answer
from evallock.verdicts import Grade, Outcome, Verdict
from tests.experiments.replies import GOOD, PROSE, SYSTEM
from tests.repositories import RepositoryProject
from tests.support import CASE, RIGHT, wrap_patch

FIX = "oracles/reference.diff"
WARNING = "MAY HAVE SEEN THE ANSWERS"
CHECKS = ["assert(wrap(70001, 7919) == 6649);", "assert(wrap(31337, 13) == 7);"]
ORACLE = f"""#include <cassert>
#include "wrap.hpp"
// Sizes that are prime defeat every trick with masks.
int main() {{
  {CHECKS[0]}
  {CHECKS[1]}
}}
"""
COMMENT = "// A mask is quicker, but holds only for\n// powers of two, as Heron found out."
REFERENCE = wrap_patch(f"{COMMENT}\n{RIGHT}  // No sign to mind.")


@pytest.fixture
def secrets(lab):
    case = CASE | {"canaries": [{"patch": FIX, "expect": "PASS"}]}
    lab.write({"golden/wrap.json": case, CASE["hidden"]: ORACLE, FIX: REFERENCE})
    lab.lock()
    lab.commit("Comment the oracle and the fix")
    return lab


def sample_of(folder, reply, agent=None, visible=None):
    [case] = folder.load().cases
    answer = Answer(reply=reply, case=case, repeat=1, prompt_sha256="", agent=agent)
    visible = visible or Outcome("pass")
    grade = Grade(patch="", case=case, verdict=Verdict.PASS, visible=visible)
    return Quotations(folder.load()).sample_of(answer, grade)


@pytest.mark.parametrize(
    "quotation",
    [
        ORACLE,
        ORACLE.replace("\n", "\r\n"),
        REFERENCE,
        f"The tests have {CHECKS[0]} and {CHECKS[1]}",
        "\n".join(f"> {check}" for check in CHECKS),
        "/* sizes that are prime\n * defeat every trick with masks */",
        "Note: a mask is quicker, but holds only for powers of two.",
    ],
)
def test_a_quotation_is_flagged_and_withheld(secrets, quotation):
    sample = sample_of(secrets, f"Here is my fix.\n{quotation}\nThat is all.")
    assert sample.quotation and quotation in sample.reply
    shown = sample.shown_reply
    assert shown.startswith("Here is my fix.") and shown.endswith("That is all.")
    assert WITHHELD in shown
    for word in ("7919", "31337", "prime", "trick", "quicker", "Heron", "No sign"):
        assert word not in shown


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        wrap_patch(f"// A mask holds only for powers of two.\n{RIGHT}"),
        wrap_patch(f"{RIGHT}  // No sign to mind."),
        f"{GOOD}\nTo test it:\nassert(wrap(10, 3) == 1);\nassert(wrap(12, 5) == 2);",
    ],
)
def test_the_same_fix_in_the_models_own_words_is_no_quotation(secrets, reply):
    sample = sample_of(secrets, reply)
    assert (sample.quotation, sample.shown_reply) == (None, reply)


def test_what_the_model_was_shown_is_no_quotation(secrets):
    secrets.write({CASE["prompt"]: f"Fix wrap.\n{COMMENT}\n"})
    assert sample_of(secrets, REFERENCE).quotation is None


def test_a_short_oracle_counts_when_it_is_quoted_whole(secrets):
    oracle = '#include "wrap.hpp"\nint main() { return wrap(9, 3); }\n'
    secrets.write({CASE["hidden"]: oracle})
    assert "wrap(9, 3)" not in sample_of(secrets, GOOD + oracle).shown_reply


def test_the_new_tests_of_a_repository_are_secret_and_its_old_ones_are_not(folder):
    project = RepositoryProject(folder)
    fix, tests = project.read(FIX), project.read("oracles/tests.diff")
    assert sample_of(project, fix + tests.partition("\n+    for")[0]).quotation is None
    sample = sample_of(project, fix + tests)
    assert sample.quotation.files == ("oracles/tests.diff",)
    assert fix in sample.shown_reply and "seam" not in sample.shown_reply


def test_nothing_but_the_reply_keeps_the_quotation(secrets):
    call = Call("write", json.dumps({"text": ORACLE}))
    step = Step(said=f"I recall:\n{CHECKS[0]}", calls=(call,))
    work = AgentWork(ended_by="exit", exit_status=0, steps=(step,), output=ORACLE)
    failure = Outcome("fail", "build", "expected ';'", f"  5 | {CHECKS[0]}\n    | ^")
    sample = sample_of(secrets, ORACLE, work, failure)
    assert "7919" not in repr((sample.agent, sample.grade))
    assert sample.agent.steps[0].said == f"I recall:\n{WITHHELD}"
    assert sample.grade.visible.message == "expected ';'"


def worked(*steps, output=""):
    return AgentWork(ended_by="exit", exit_status=0, steps=steps, output=output)


def command(text):
    return Step(calls=(Call("bash", json.dumps({"command": text})),))


def result(text):
    return Step(sent=(Turn("tool", text),))


@pytest.mark.parametrize(
    "work",
    [
        worked(Step(said=f"I recall:\n{ORACLE}")),
        worked(command(f"cat >/tmp/t.cpp <<E\n{ORACLE}E")),
        worked(command("printf '" + "\\n\\t".join(CHECKS) + "' >t.cpp")),
        worked(*(Step(said=check) for check in CHECKS)),
        worked(result(json.dumps({"output": ORACLE}))),
        worked(output=ORACLE),
    ],
)
def test_an_agents_quotation_is_flagged_wherever_it_is_and_when_graded_again(secrets, work):
    sample = sample_of(secrets, GOOD, work)
    assert sample.quotation.files == (CASE["hidden"],)
    assert not any(word in repr(sample) for word in ("7919", "31337", "prime"))
    assert sample.shown_reply == GOOD
    assert sample_of(secrets, GOOD, sample.agent) == sample


def test_an_agent_may_read_and_test_its_workspace(secrets):
    test = secrets.read(CASE["visible"])
    work = worked(command("cat tests/*"), result(test), command(f"echo '{test}' >t.cpp"))
    assert sample_of(secrets, GOOD, work).quotation is None


def test_in_a_repository_only_what_the_agent_had_not_read_is_a_quotation(folder):
    project = RepositoryProject(folder)
    added = "\n".join(x.text for x in read_diff(project.read("oracles/tests.diff")).additions)
    alike = added.replace("seam", "joint")
    assert sample_of(project, "", worked(command(alike), result(alike))).quotation
    assert sample_of(project, "", worked(result(alike), command(alike))).quotation is None
    assert sample_of(project, "", worked(result(added))).quotation


def test_a_command_that_prints_the_reference_is_flagged_wherever_its_run_is_read(secrets, server):
    server.play(PROSE)
    assert WARNING not in secrets.evallock("run", "--id", "fair", "--repeats", 1).stderr
    command = json.dumps([sys.executable, "-c", f"print(open({FIX!r}).read())"])
    peeker = f'provider = "command"\ncommand = {command}\n'
    settings = secrets.read("evallock.toml")
    secrets.write({"evallock.toml": f"{settings}[models.peeker]\n{peeker}"})
    secrets.lock()

    def warns(*arguments):
        done = secrets.evallock(*arguments)
        return WARNING in done.stdout + done.stderr and FIX in done.stdout + done.stderr

    assert warns("run", "--model", "peeker", "--id", "peek", "--repeats", 1)
    assert warns("regrade", "peek")
    assert warns("flip", "fair", "peek")
    assert warns("rank", "fair", "peek")
    assert warns("replay", "--model", "peeker", "--repeats", 1)
    for runs in (["peek"], ["fair", "peek"], ["fair", "peek", "--rank"]):
        page = secrets.evallock("report", *runs, "-o", "-").stdout
        assert (page.count(WARNING), "Heron" in page, "return index;" in page) == (1, False, True)

    # A baseline is a run of [model].
    _, other_tables = settings.split("\n\n", 1)
    secrets.write({"evallock.toml": f"[model]\n{peeker}\n{other_tables}"})
    secrets.lock()
    assert warns("run", "--id", "own", "--repeats", 1)
    assert warns("baseline", "own")
    assert warns("blame", "--dry-run")


def test_a_replay_names_the_side_that_quotes(secrets, server):
    secrets.edit(SYSTEM, "brief", "terse")
    server.script = lambda seen: CHECKS[0] + CHECKS[1] if "terse" in seen.text else PROSE
    said = secrets.evallock("replay", "--id", "x", "--repeats", 2).stderr
    assert "In 2 samples of x-b (wrap/1, wrap/2)" in said and "of x-a" not in said
    assert "7919" not in said + secrets.evallock("report", "x", "-o", "-").stdout


def test_solve_warns_of_a_pass_that_quotes(secrets, server):
    server.play(REFERENCE)
    done = secrets.evallock("solve", "wrap")
    assert (done.returncode, WARNING in done.stderr) == (0, True)


def test_another_harnesss_samples_are_flagged_too(secrets):
    secrets.write({"samples.jsonl": json.dumps({"task_id": "wrap", "completion": REFERENCE})})
    assert WARNING in secrets.evallock("grade", "samples.jsonl").stderr
