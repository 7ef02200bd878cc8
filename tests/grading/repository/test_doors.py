"""Every command takes a repository case."""

import json

import pytest

from evallock.grading import Grader, bundle_for
from evallock.grading.cluster.assignments import Assignments
from tests.model_server import serving
from tests.repositories import FIX, HALF_STRICT, STRICT, overlap_patch

WRONG = overlap_patch(f"return {HALF_STRICT};")
SECRET = "seam"


@pytest.fixture
def server(spans, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as server:
        model = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{server.url}"\n'
        template = "{{ task }}\n{% for file in sources %}{{ file.text }}{% endfor %}\n"
        harness = {"harness/system.txt": "Be careful.\n", "harness/prompt.tmpl": template}
        spans.write({"evallock.toml": model, ".gitignore": "runs/\n", **harness}).lock()
        spans.git("init", "-b", "main")
        spans.commit()
        yield server


def test_render_run_and_report_show_the_source_and_never_the_oracle(spans, server):
    server.play(FIX, WRONG)
    assert "bool overlap(Span left" in spans.evallock("render", "fix").stdout
    done = spans.evallock("run", "--id", "first", "--repeats", "2")
    assert done.returncode == 0, done.stderr
    assert spans.evallock("report", "first", "-o", "page.html").returncode == 0
    stored = [path.read_text() for path in (spans / "runs").rglob("*.json")]
    assert all(any(f'"{verdict}"' in text for text in stored) for verdict in ("PASS", "UNFIXED"))
    seen = [*stored, spans.read("page.html"), *(request.text for request in server.requests)]
    assert SECRET in spans.read("oracles/tests.diff")
    assert not any(SECRET in text for text in seen)


def test_replay_and_blame_find_a_harmful_prompt(spans, server):
    server.script = lambda seen: FIX if "careful" in seen.text else WRONG
    assert spans.evallock("run", "--id", "first").returncode == 0
    assert spans.evallock("baseline", "first").returncode == 0
    spans.commit()
    spans.edit("harness/system.txt", "careful", "quick")
    assert json.loads(spans.evallock("replay", "--json").stdout)["outcome"] == "worse"
    blame = json.loads(spans.evallock("blame", "--json").stdout)
    assert [culprit["text"] for culprit in blame["culprits"]] == ["Be quick."]


def test_a_run_for_another_commit_is_a_run_for_other_sources(spans, server):
    server.play(FIX)
    spans.evallock("run", "--id", "first", "--repeats", "1")
    earlier = spans.clone.git("rev-parse", "first").strip()
    spans.with_keys(repository={"url": "../the clone", "commit": earlier}).lock()
    assert "other sources of fix" in spans.evallock("regrade", "first").stderr


def test_solve_tells_of_a_failed_build_and_writes_a_diff_that_git_applies(spans, server):
    server.play(overlap_patch("return missing;"), WRONG, f"```diff\n{FIX}```\n")
    done = spans.evallock("solve", "fix")
    assert done.stdout == "PASS\n", done.stderr
    assert "missing" in server.requests[1].body["messages"][-1]["content"]
    assert SECRET not in server.requests[-1].text
    spans.clone.git("checkout", "start")
    spans.clone.git("apply", spans / "runs/fix.diff")
    assert STRICT in spans.clone.read("src/span.cpp")


def test_audit_proves_a_case_with_mutants_and_finds_a_wrong_list(spans):
    done = spans.evallock("audit", "--repeats", "1", "--mutants", "--max-mutants", "2")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the oracle fails 2 of 2" in done.stdout
    done = spans.with_keys(fail_to_pass=["parse"], pass_to_pass=["span"]).evallock(
        "audit", "--repeats", "1"
    )
    assert done.returncode == 1
    assert "the unpatched code passes `fail_to_pass`" in done.stdout


def test_a_tree_travels_to_a_worker_once_and_without_its_history(spans, cluster, caplog):
    cluster.add_worker()
    project = spans.load()
    bundle = bundle_for(project, project.case("fix"))
    with caplog.at_level("DEBUG", "evallock"):
        for patches, verdicts in (((FIX, WRONG), ["PASS", "UNFIXED"]), ((FIX,), ["PASS"])):
            with Grader(scheduler=cluster.address, jobs=2) as grader:
                futures = [grader.submit(bundle, patch) for patch in patches]
                assert [future.result().verdict for future in futures] == verdicts
    assert caplog.text.count("sending") == 1
    (kept,) = (cluster.folder / "worker-0/cache/trees").iterdir()
    objects = spans.git("--git-dir", kept, "cat-file", "--batch-all-objects", "--batch-check")
    assert objects.count(" commit ") == 1


def test_jobs_of_a_case_stay_with_its_worker_until_they_pile_up():
    assignments, threads = Assignments(), {"a": 1, "b": 1, "c": 1}
    with assignments.worker_for("one", threads) as first:
        with assignments.worker_for("other", threads) as other:
            assert other != first
        with assignments.worker_for("one", threads) as second:
            assert second == first
            with assignments.worker_for("one", threads) as third:
                assert third != first
    with Assignments().worker_for("one", threads) as later:
        assert later == first
