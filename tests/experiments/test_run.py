import json
import signal
import subprocess
import sys

import pytest

from tests.experiments.replies import GOOD, OVERFIT, PROSE, SYSTEM
from tests.model_server import STALL, Raw, completion
from tests.support import CASE, FILES, LOCK


def run(lab, repeats, *options, **keywords):
    return lab.evallock("run", "--id", "r", "--repeats", repeats, *options, **keywords)


def stored(lab, pattern="*/*"):
    folder = lab / "runs/r"
    return sorted(str(path.relative_to(folder)) for path in folder.glob(pattern))


def everything_in(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_each_repeat_is_a_fresh_graded_sample(lab, server):
    server.play(GOOD, OVERFIT, Raw(200, completion(PROSE, "length")))
    done = run(lab, 3, "--concurrency", 1, env={"OPENAI_API_KEY": "made-up-key"})
    assert done.returncode == 0, done.stderr
    assert stored(lab) == ["wrap/1.json", "wrap/2.json", "wrap/3.json"]
    samples = [lab.json(f"runs/r/{name}") for name in stored(lab)]
    assert [(s["verdict"], s["label"], s["reply"], s["truncated"]) for s in samples] == [
        ("pass", "PASS", GOOD, False),
        ("fail", "OVERFIT", OVERFIT, False),
        ("fail", "BAD_PATCH", PROSE, True),
    ]
    assert (samples[0]["model_id_reported"], samples[0]["fingerprint"]) == ("scripted-1", "fp_1")
    assert samples[1]["grade"]["hidden"]["reason"] == "assert"
    assert "3 requests" in done.stderr
    assert "truncated 1 of 3" in done.stderr
    assert "33.3%" in done.stdout
    text = everything_in(lab / "runs")
    assert "You should prefer the standard library." in text
    assert "secret_size" not in text
    assert "made-up-key" not in text


def test_render_shows_what_is_sent_whatever_the_line_ends(lab, server):
    server.play(PROSE)
    lab.write({SYSTEM: b"\xef\xbb\xbf" + FILES[SYSTEM].replace("\n", "\r\n").encode()})
    run(lab, 1)
    system, user = (message["content"] for message in server.requests[0].body["messages"])
    assert system == FILES[SYSTEM]
    assert lab.evallock("render", "wrap").stdout == f"{system}\n\n{user}"
    assert json.loads(lab.evallock("render", "wrap", "--json").stdout)["decode"] == {
        "temperature": 0.2
    }


@pytest.mark.parametrize("path", [SYSTEM, "tasks/wrap.md"])
def test_a_prompt_that_leaks_is_never_sent(lab, server, path):
    lab.write({path: lab.read(path) + FILES["oracles/hidden.cpp"]})
    for command in (["run"], ["replay"], ["solve", "wrap"], ["render", "wrap"]):
        done = lab.evallock(*command)
        assert (done.returncode, done.stdout) == (70, "")
        assert "leaks an oracle" in done.stderr
    assert not server.requests


def test_a_provider_error_is_no_sample_and_is_tried_again(lab, server):
    server.play(PROSE, Raw(500), PROSE)
    failed = run(lab, 2, "--retries", 0, "--concurrency", 1)
    assert failed.returncode == 70
    assert "HTTP 500" in failed.stderr
    assert stored(lab) == ["wrap/1.json", "wrap/2.error"]
    assert run(lab, 2).returncode == 0
    assert (stored(lab), len(server.requests)) == (["wrap/1.json", "wrap/2.json"], 3)


def test_a_rare_error_is_only_a_warning(lab, server):
    server.play(Raw(400), PROSE)
    done = run(lab, 10)
    assert (done.returncode, len(stored(lab, "*/*.json"))) == (0, 9)
    assert "1 error in wrap" in done.stderr


@pytest.mark.parametrize(("answer", "most"), [(Raw(401), 4), (Raw(503), 12)])
def test_a_dead_provider_stops_the_run_early(lab, server, answer, most):
    server.play(answer)
    assert run(lab, 100, "--retries", 0).returncode == 70
    assert len(server.requests) <= most
    assert stored(lab, "*/*.json") == []


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_and_pays_for_nothing_twice(lab, server, stop):
    server.play(GOOD, OVERFIT, STALL, PROSE)
    command = ["evallock", "run", "--repeats", "3", "--concurrency", "1", "--id", "r"]
    with subprocess.Popen(command, cwd=lab.path, stderr=subprocess.PIPE, text=True) as process:
        assert server.stalling.acquire(timeout=60)
        assert "another evallock" in run(lab, 3).stderr
        process.send_signal(stop)
        assert process.wait(timeout=60) == (130 if stop == signal.SIGINT else -stop)
    assert run(lab, 3).returncode == 0
    labels = [lab.json(f"runs/r/wrap/{k}.json")["label"] for k in (1, 2, 3)]
    assert (labels, len(server.requests)) == (["PASS", "OVERFIT", "BAD_PATCH"], 4)


def test_a_capped_run_resumes_without_an_id(lab, server):
    server.play(PROSE)
    assert lab.evallock("run", "--max-requests", 2).returncode == 70
    assert len(server.requests) == 2
    assert "3 requests. Resuming" in lab.evallock("run").stderr
    assert len(server.requests) == 5
    lab.evallock("run")
    assert (len(server.requests), len(list((lab / "runs").iterdir()))) == (10, 2)


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        (SYSTEM, "brief", "terse", SYSTEM),
        ("evallock.toml", "0.2", "0.9", "temperature"),
        ("evallock.toml", '"scripted"', '"another"', "model.name"),
        ("oracles/hidden.cpp", "< 9", "< 11", "the tests of wrap"),
        ("src/wrap.cpp", "index;", "index + 0;", "the sources of wrap"),
    ],
)
def test_a_run_does_not_resume_on_changed_inputs(lab, server, path, old, new, words):
    server.play(PROSE)
    run(lab, 1)
    lab.edit(path, old, new)
    done = run(lab, 2)
    assert (done.returncode, len(server.requests)) == (70, 1)
    assert words in done.stderr


def test_a_foreign_run_is_not_written_into(lab, server):
    lab.write({"runs/r/wrap/0.json": {"verdict": "pass"}})
    assert (run(lab, 1).returncode, server.requests) == (70, [])


def test_a_missing_compiler_costs_nothing(lab, server):
    lab.write({"evallock.toml": lab.read("evallock.toml") + '[toolchain]\ncc = "g++-0"\n'})
    assert (run(lab, 2).returncode, server.requests) == (70, [])


def test_a_reply_outlives_a_fault_of_the_machine(lab, server):
    lab.write({"evallock.toml": lab.read("evallock.toml") + '[toolchain]\nstd = "c++0"\n'})
    assert run(lab, 1).returncode == 70
    assert stored(lab) == ["wrap/1.error", "wrap/1.reply"]
    lab.edit("evallock.toml", "c++0", "c++20")
    assert "100.0%" in lab.evallock("regrade", "r").stdout
    assert len(server.requests) == 1


def test_a_server_that_the_environment_names_may_move(lab, server):
    lab.edit("evallock.toml", f'base_url = "{server.url}"', "")
    server.play(PROSE)
    assert run(lab, 1, env={"OPENAI_BASE_URL": server.url}).returncode == 0
    assert lab.json("runs/r/run.json")["inputs"]["endpoint"] == server.url
    assert run(lab, 2, env={"OPENAI_BASE_URL": f"{server.url}/moved"}).returncode == 0


@pytest.mark.parametrize(
    "options", [("--id", "../up"), ("--repeats", "0"), ("--case", "warp"), ("--retries", "-1")]
)
def test_wrong_usage(lab, server, options):
    assert (lab.evallock("run", *options).returncode, server.requests) == (64, [])


def test_cases_can_be_selected_and_counted(lab, server):
    lab.write({f"golden/{name}.json": CASE | {"id": name} for name in ("wrap-2", "other")})
    assert "10 requests" in lab.evallock("run", "--case", "wrap*", "--dry-run").stderr
    assert not server.requests
    assert not (lab / "runs").exists()


def test_baseline_records_the_model_and_a_later_change_is_loud(lab, server):
    server.play(PROSE)
    run(lab, 1)
    assert lab.evallock("baseline", "r").returncode == 0
    lock = lab.json(LOCK)
    assert (lock["baseline_run_id"], lock["model_id_reported"]) == ("r", "scripted-1")
    assert lab.findings() == []

    server.play(PROSE, Raw(200, completion(PROSE, model="scripted-2")))
    done = lab.evallock("run", "--id", "mixed", "--repeats", 2)
    assert "THE MODEL CHANGED DURING THE RUN" in done.stderr
    assert 'NOT THE LOCKED ONE. It reported "scripted-2"' in done.stderr
    assert "more than the prompt: the reported model" in lab.evallock("flip", "r", "mixed").stderr
    assert lab.evallock("baseline", "mixed").returncode == 70


def test_regrade_needs_no_model_and_keeps_the_old_run(lab, server):
    server.play(OVERFIT)
    run(lab, 1)
    lab.edit("oracles/hidden.cpp", "< 9", "< 3")
    assert lab.evallock("regrade", "r", "--id", "again").returncode == 0
    flip = json.loads(lab.evallock("flip", "r", "again", "--json").stdout)
    assert (flip["rows"][0]["kind"], len(server.requests)) == ("fixed", 1)
    assert any("the tests of wrap" in warning for warning in flip["warnings"])


def test_a_command_as_the_model(project):
    command = json.dumps([sys.executable, "model.py"])
    project.write(
        {
            "evallock.toml": f'[model]\nprovider = "command"\ncommand = {command}\n',
            "model.py": f"import sys\nassert 'go round' in sys.stdin.read()\nprint({GOOD!r})",
        }
    )
    assert "100.0%" in run(project, 1).stdout


def test_a_run_from_a_later_release_is_not_misread(lab, server):
    server.play(PROSE)
    run(lab, 1)
    lab.edit("runs/r/run.json", '"format_version": 1', '"format_version": 2')
    assert "upgrade" in run(lab, 2).stderr
