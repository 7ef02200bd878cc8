"""evallock-check, through real pre-commit and real commits."""

import shutil

import pytest

from tests.support import CASE, CHECKOUT, FILES, LOCK, make_project

SYSTEM = "harness/system.txt"
DRAFT = {"golden/draft.json": CASE | {"id": "draft"}}


def guard(folder, *init_options):
    """The published hook definitions, run from this environment instead of a new one."""
    published = (CHECKOUT / ".pre-commit-hooks.yaml").read_text().split("\n- id: ")[1]
    hook = f"- id: {published}".replace("language: python", "language: system")
    indented = "".join(f"  {line}\n" for line in hook.splitlines())
    folder.write({".pre-commit-config.yaml": f"repos:\n- repo: local\n  hooks:\n{indented}"})
    folder.git("init", "-b", "main", *init_options)
    folder.run("pre-commit", "install", "-t", "pre-commit", "-t", "pre-merge-commit")
    folder.git("add", "-A")
    return folder


@pytest.fixture
def guarded(project):
    guard(project).git("commit", "--no-verify", "-m", "Start")
    return project


def allowed(folder, *options):
    done = folder.run("git", "commit", "--allow-empty", "-m", "Try", *options)
    assert done.returncode == 0 and "Passed" in done.stderr, done.stderr


def blocked(folder, *options):
    done = folder.run("git", "commit", "--allow-empty", "-m", "Try", *options)
    assert done.returncode == 1 and "exit code: 1\n" in done.stderr, done.stderr
    return done.stderr


def reword(folder):
    folder.edit(SYSTEM, "should prefer", "must use")
    return folder


def test_the_first_commit(project):
    guard(project).git("rm", "--cached", "tasks/wrap.md")
    assert "not in this commit: tasks/wrap.md" in blocked(project)
    project.git("add", "-A")
    allowed(project)


@pytest.mark.parametrize("staged", [SYSTEM, LOCK])
def test_a_prompt_and_its_lock_go_in_together(guarded, staged):
    reword(guarded).lock()
    guarded.git("add", staged)
    assert f"{SYSTEM}:" in blocked(guarded)
    assert guarded.evallock("check", "--staged").returncode == 1
    guarded.git("add", SYSTEM, LOCK)
    allowed(guarded)


@pytest.mark.parametrize("options", [["-a"], [SYSTEM], ["--include", SYSTEM]])
def test_a_commit_that_makes_its_own_index(guarded, options):
    assert "+ You must use the standard library." in blocked(reword(guarded), *options)


def test_what_is_not_committed_does_not_count(guarded):
    reword(guarded).write(DRAFT | {"golden/intended.json": "{"})
    allowed(guarded, "--only")
    guarded.git("add", "-N", "golden/intended.json")
    allowed(guarded)


@pytest.mark.parametrize(
    "command",
    [
        ["rm", "golden/wrap.json"],
        ["rm", "--cached", "golden/wrap.json"],
        ["mv", "golden/wrap.json", "wrap.json"],
        ["rm", LOCK],
        ["rm", LOCK, "evallock.toml"],
        ["rm", "-r", "harness", "golden", "evallock.toml"],
    ],
)
def test_removing_a_part_of_the_project(guarded, command):
    guarded.git(*command)
    blocked(guarded)


def test_an_ignored_input_is_explained(guarded):
    guarded.write({".gitignore": "oracles/\n"}).git("rm", "--cached", "oracles/hidden.cpp")
    assert "git ignores or filters" in blocked(guarded)


def test_a_manual_run_sees_the_disk_too_but_no_draft(guarded):
    assert guarded.write(DRAFT).run("pre-commit", "run", "--all-files").returncode == 0
    done = reword(guarded).run("pre-commit", "run", "--all-files", "--hook-stage", "manual")
    assert done.returncode == 1 and f"{SYSTEM}:3: drift" in done.stdout


def test_a_merge_that_brings_drift(guarded):
    guarded.git("switch", "-c", "side")
    reword(guarded).git("commit", "--no-verify", "-am", "Slip past")
    guarded.git("switch", "main")
    done = guarded.run("git", "merge", "--no-ff", "--no-edit", "side")
    assert done.returncode == 1 and f"{SYSTEM}:3: drift" in done.stderr


def test_a_cherry_pick_runs_no_hook_so_check_must_catch_it(guarded):
    guarded.git("switch", "-c", "side")
    reword(guarded).git("commit", "--no-verify", "-am", "Slip past")
    guarded.git("switch", "main")
    guarded.git("cherry-pick", "side")
    assert guarded.evallock("check").returncode == 1


def test_autocrlf(guarded):
    guarded.git("config", "core.autocrlf", "true")
    guarded.write({path: text.replace("\n", "\r\n") for path, text in FILES.items()})
    reword(guarded).lock()
    allowed(guarded, "-a")
    assert guarded.findings() == guarded.findings("--staged") == []


def test_a_linked_worktree_with_projects_below_its_top(folder):
    for name in ("evals/one", "evals/two"):
        make_project(folder.below(name))
    allowed(guard(folder))
    folder.git("worktree", "add", "../linked")
    two = reword(folder.below("../linked/evals/two"))
    assert f"evals/two/{SYSTEM}:3: drift" in blocked(two, "-a")
    two.lock()
    allowed(two, "-a")
    folder.git("mv", "evals/one", "moved")
    folder.git("rm", "-r", "evals/two")
    allowed(folder)


@pytest.mark.parametrize(
    ("init_options", "command"),
    [
        ([], ["update-index", "--index-version", "4"]),
        ([], ["update-index", "--split-index"]),
        ([], ["sparse-checkout", "set", "--sparse-index", "harness"]),
        (["--object-format=sha256"], ["status"]),
    ],
)
def test_unusual_indexes(project, init_options, command):
    guard(project, *init_options).git("commit", "--no-verify", "-m", "Start")
    project.git(*command)
    allowed(project)
    assert "- You should prefer" in blocked(reword(project), "-a")


def test_the_hook_writes_nothing_to_the_repository(repo):
    def state():
        return {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    reword(repo).git("add", SYSTEM)
    before = state()
    assert repo.run("evallock-hook", "check").returncode == 1
    assert state() == before


def test_a_repository_with_no_project_passes(folder):
    folder.write({"golden/a.json": "{"}).git("init")
    folder.git("add", "-A")
    done = folder.run("evallock-hook", "check")
    assert (done.returncode, done.stdout) == (0, "")


def test_pre_commit_installs_the_published_hook(repo):
    source = repo.below("../evallock")
    for name in ("core", "server", "hooks"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, source / name)
    source.git("init")
    source.commit()
    revision = source.git("rev-parse", "HEAD").strip()
    entry = {"repo": str(source.path), "rev": revision, "hooks": [{"id": "evallock-check"}]}
    repo.write({".pre-commit-config.yaml": {"repos": [entry]}}).git("add", "-A")
    repo.run("pre-commit", "install")
    allowed(repo)
    assert f"{SYSTEM}:3: drift" in blocked(reword(repo), "-a")


def test_another_project_warns_only_in_a_commit_that_touches_it(repo):
    old = make_project(repo.below("old"))
    old.write({LOCK: old.json(LOCK) | {"grader_version": "0"}})
    repo.git("add", "-A")
    assert "warning: grader" in repo.run("evallock-hook", "check").stdout
    repo.commit()
    done = repo.run("evallock-hook", "check")
    assert (done.returncode, done.stdout) == (0, "")
