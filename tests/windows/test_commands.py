import json

from tests.repositories import FIX, RepositoryProject
from tests.support import CASE, FILES, LOCK, MASKED, RIGHT, needs, wrap_patch
from tests.windows.conftest import INSTALLED, windows_path

SYSTEM = "harness/system.txt"
IMPORT_ALL = """
import importlib, pkgutil, sys
for top in ("evallock", "evallock_server", "evallock_hooks"):
    for found in pkgutil.walk_packages(importlib.import_module(top).__path__, top + "."):
        if "__main__" not in found.name:
            importlib.import_module(found.name)
print(sys.platform)
"""


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_module_imports(windows, folder):
    assert succeeds(windows.run(folder, "python", "-X", "utf8", "-c", IMPORT_ALL)) == "win32\n"


def test_init_writes_what_linux_accepts(windows, folder):
    succeeds(windows.run(folder, "evallock", "init"))
    assert "\\" not in folder.read(LOCK)
    assert "\r" not in folder.read(LOCK)
    succeeds(folder.evallock("check"))


def test_a_checkout_with_crlf_checks_and_locks_as_on_linux(windows, repo):
    repo.write({name: text.replace("\n", "\r\n") for name, text in FILES.items()})
    succeeds(windows.run(repo, "evallock", "check"))
    repo.edit(SYSTEM, "brief", "brève 😀")
    drift = windows.run(repo, "evallock", "check")
    assert (drift.returncode, drift.stdout) == (1, repo.evallock("check").stdout)
    assert "+ Be brève 😀." in drift.stdout

    succeeds(windows.run(repo.below("tasks"), "evallock", "lock", "..\\harness\\system.txt"))
    succeeds(windows.run(repo, "evallock", "lock"))
    assert not repo.lock().written


def test_the_check_hook_blocks_drift_and_those_that_build_skip(windows, repo):
    case = CASE | {"canaries": [{"patch": "wrong.diff", "expect": "PASS"}]}
    repo.write({"golden/wrap.json": case, "wrong.diff": wrap_patch(MASKED)}).git("add", "-A")
    blocked = windows.run(repo, "evallock-hook", "check")
    assert blocked.returncode == 1
    assert "golden/wrap.json:" in blocked.stdout
    repo.lock()
    repo.git("add", "-A")
    succeeds(windows.run(repo, "evallock-hook", "check"))
    assert "Skipped the audit of wrap" in succeeds(windows.run(repo, "evallock-hook", "audit"))
    assert "Skipped grading wrong.diff" in succeeds(windows.run(repo, "evallock-hook", "grade"))
    refused = windows.run(repo, "evallock", "grade", "wrong.diff")
    assert refused.returncode == 70
    assert "EVALLOCK_SCHEDULER" in refused.stderr


@needs("g++")
def test_flip_and_report_read_runs_from_linux(windows, project):
    for run, body in (("old", RIGHT), ("new", MASKED)):
        sample = json.dumps({"task_id": "wrap", "completion": wrap_patch(body)}) + "\n"
        project.write({"samples.jsonl": sample * 2}).evallock("grade", "samples.jsonl", "--id", run)
    flip = windows.run(project, "evallock", "flip", "old", "runs\\new")
    assert flip.stdout.startswith("regressed wrap")
    assert flip.stdout == project.evallock("flip", "old", "new").stdout
    succeeds(windows.run(project, "evallock", "report", "old", "new", "-o", "pages\\é.html"))
    assert "OVERFIT" in project.read("pages/é.html")


@needs("g++")
def test_a_scheduler_serves_grade_and_the_hooks(windows, repo, cluster):
    cluster.add_worker()
    env = {"EVALLOCK_SCHEDULER": cluster.address}
    case = CASE | {"canaries": [{"patch": "right.diff", "expect": "PASS"}]}
    patches = {"right.diff": wrap_patch(RIGHT), "mask.diff": wrap_patch(MASKED)}
    repo.write({"golden/wrap.json": case} | patches).git("add", "-A")
    graded = windows.run(repo, "evallock", "grade", "right.diff", env=env)
    assert (graded.returncode, graded.stdout) == (0, "PASS\n"), graded.stderr
    assert "Warning" not in graded.stderr
    assert "wrap: sound" in succeeds(windows.run(repo, "evallock-hook", "audit", env=env))
    blocked = windows.run(repo, "evallock-hook", "grade", env=env)
    assert blocked.returncode == 1
    assert "mask.diff: OVERFIT, but it must be PASS" in blocked.stdout


@needs("g++", "cmake")
def test_a_scheduler_grades_a_repository_case(windows, folder, cluster):
    cluster.add_worker()
    project = RepositoryProject(folder).write({"fix.diff": FIX.replace("\n", "\r\n")})
    env = {"EVALLOCK_SCHEDULER": cluster.address}
    assert succeeds(windows.run(project, "evallock", "grade", "fix.diff", env=env)) == "PASS\n"


@needs("g++")
def test_a_model_is_asked_only_where_its_reply_can_be_graded(windows, project, cluster):
    command = json.dumps([windows_path(INSTALLED / "python.exe"), "model.py"])
    program = f"open('asked', 'w').close()\nprint({wrap_patch(RIGHT)!r})\n"
    settings = f'[model]\nprovider = "command"\ncommand = {command}\n'
    project.write({"evallock.toml": settings, "model.py": program}).lock()
    run = "evallock", "run", "--id", "first", "--repeats", "1"
    assert windows.run(project, *run).returncode == 70
    assert not (project / "asked").exists()

    cluster.add_worker()
    succeeds(windows.run(project, *run, env={"EVALLOCK_SCHEDULER": cluster.address}))
    assert project.evallock("report", "first", "-o", "page.html").returncode == 0
    assert '"PASS"' in "".join(path.read_text() for path in (project / "runs").rglob("*.json*"))
