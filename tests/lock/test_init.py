import textwrap

from pre_commit.clientlib import load_config

from evallock.prompts import render_prompt
from tests.support import FILES, LOCK, needs


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


@needs("g++")
def test_a_new_project_works_at_once(folder):
    assert folder.evallock("init").returncode == 0
    assert folder.findings() == []
    patches = ("oracles/midpoint/reference.diff", "oracles/midpoint/overflow.diff")
    assert [folder.evallock("grade", patch).stdout for patch in patches] == ["PASS\n", "OVERFIT\n"]


def test_the_commented_model_and_the_template_work(folder):
    folder.evallock("init")
    for start in ("[model]", "provider =", "name ="):
        folder.edit("evallock.toml", f"# {start}", start)
    folder.lock()
    assert folder.findings() == []
    project = folder.load()
    prompt = render_prompt(project, project.case("midpoint")).user
    assert folder.read("examples/midpoint/visible.cpp") in prompt


def test_the_printed_snippet_is_a_pre_commit_configuration(folder):
    snippet = folder.evallock("init").stdout.split("`pre-commit install`:\n\n")[1].split("\n\n")[0]
    folder.write({"config.yaml": textwrap.dedent(snippet)})
    [repository] = load_config(str(folder / "config.yaml"))["repos"]
    assert repository["hooks"][0]["id"] == "evallock-check"


def test_an_unlocked_harness_is_adopted_as_it_is(folder):
    before = contents(folder.write({k: v for k, v in FILES.items() if k != "evallock.toml"}))
    assert folder.evallock("init").returncode == 0
    added = contents(folder).items() - before.items()
    assert {path for path, _ in added} == {folder / "evallock.toml", folder / LOCK}
    assert folder.findings() == []


def test_init_neither_overwrites_nor_accepts_drift(project):
    before = contents(project.write({"harness/system.txt": "Drifted.\n"}))
    assert project.below("src").evallock("init").returncode == 0
    assert contents(project) == before


def test_a_project_may_start_inside_another(project):
    assert project.below("inner").evallock("init", "--here").returncode == 0
    assert project.below("inner").load().cases.keys() == {"midpoint"}
    assert project.findings() == []


def test_check_outside_a_project_fails(folder):
    assert [found["code"] for found in folder.findings()] == ["no-lock"]
