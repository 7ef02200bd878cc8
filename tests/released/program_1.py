"""A user's program, written against version 1. It must keep working with no edit."""

import json
import subprocess
from pathlib import Path

import evallock
from evallock import EvallockError, Grade, Outcome, Scorer, Verdict

right = Path("oracles/midpoint/reference.diff").read_text()
wrong = Path("oracles/midpoint/overflow.diff").read_text()

grade = evallock.grade(right, project=".", case="midpoint", strict=False, sandbox=True)
assert isinstance(grade, Grade) and isinstance(grade.hidden, Outcome)
assert (grade.verdict, grade.verdict.exit_code, grade.case) == ("PASS", 0, "midpoint")
assert (grade.patch, grade.message, grade.patch_line, grade.repairs) == ("-", "", None, ())
assert grade.seconds > 0

with Scorer(Path("."), sandbox=True, jobs=2) as scorer:
    overfit, refused = scorer.grade_all([("midpoint", wrong), (None, "No idea.")], strict=False)
    assert scorer.grade(right, case=None, strict=False).verdict is Verdict.PASS
    try:
        scorer.grade(right, case="absent")
    except EvallockError as error:
        assert "absent" in str(error)
    else:
        raise AssertionError("an unknown case was graded")

assert (overfit.verdict, refused.verdict) == (Verdict.OVERFIT, Verdict.BAD_PATCH)
assert (overfit.visible.status, overfit.hidden.status) == ("pass", "fail")
assert (overfit.hidden.reason, overfit.hidden.tests) == ("ubsan", ())
assert "overflow" in overfit.hidden.message and "overflow" in overfit.hidden.detail
place = overfit.hidden.locations[0]
assert (place.path, place.line > 0, place.patch_line > 0) == (
    "examples/midpoint/midpoint.hpp",
    True,
    True,
)


def command(words, status=0):
    done = subprocess.run(["evallock", *words.split()], capture_output=True, text=True)
    assert done.returncode == status, (words, done.stdout, done.stderr)
    return done.stdout


assert "findings" in json.loads(command("check --json"))
flags = "--case midpoint --json --junit out.xml -j 2"
assert json.loads(command(f"grade oracles/midpoint/overflow.diff {flags}", 4))["hidden"]["reason"]
assert command("grade oracles/total/reference.diff --jobs 1 --no-sandbox") == "PASS\n"
assert json.loads(command("render midpoint --json"))["decode"] == {"temperature": 0.2}
assert json.loads(command("audit total --repeats 1 --json -v"))["sound"]
traffic = "--concurrency 2 --timeout 60 --retries 1 --max-requests 99"
command(f"run --repeats 1 --case total --id fresh {traffic}")
command("regrade first --case total --id again")
command("flip first fresh --gate --set-aside midpoint --markdown")
command("replay --repeats 1 --seed 3 --if-changed")
command("replay --same-prompt --repeats 1 --dry-run")
command("blame --repeats 1 --budget 10 --seed 1 --dry-run")
command("solve total --attempts 1 -o out.diff")
command("report first fresh -o out.html")
command("baseline first")
command("lock")
print("done")
