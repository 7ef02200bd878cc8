import textwrap

import pytest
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


OWN_HARNESS = {
    "evals/config.yaml": (
        "workers: 4\nprompts:\n  system: You are a careful programmer.\n"
        "  user: |\n    Fix this code: {{ task }}\nsampling:\n  temperature: 0.2\n  seed: 1\n"
    ),
    "evals/run.py": (
        'import os\nRETRIES = 3\nTEMPERATURE = 0.7\nJUDGE_PROMPT = """Rate this patch."""\n'
        'USAGE = "Run this with a model."\nPROMPT_PATH = os.getenv("PROMPT", "a.txt")\n'
    ),
    "evals/late.py": 'SYSTEM_PROMPT = dedent("""\n    You are a careful judge.\n""")\n',
    "evals/chat.json": {"messages": [{"role": "user", "content": "Hello"}], "retries": 2},
    "prompts/fix.j2": "Mend {{ task }}\n",
}
NO_PROMPTS = {
    "prompts/README.md": "About these prompts.\n",
    "data/rows.json": {"rows": [{"prompt": f"Add {n} to it."} for n in range(50)]},
    "site.yaml": "template: A page for each post\n",
    "oven.toml": "temperature = 180\n",
    "broken.yaml": "prompt: [\n",
    "loop.yaml": "prompts: &a [*a, *a, *a, *a, *a]\n",
    "env/pyvenv.cfg": "",
    "env/lib/prompt.txt": "Not theirs.\n",
    "scratch/prompt.txt": "Git ignores this.\n",
    ".gitignore": "scratch/\n",
}


def test_a_harness_keeps_its_own_prompts_and_gets_no_starter(folder):
    folder.write(OWN_HARNESS | NO_PROMPTS).git("init")
    before = contents(folder)
    done = folder.evallock("init")
    assert contents(folder).keys() - before.keys() == {folder / "evallock.toml", folder / LOCK}
    proposed = {
        *(f"evals/config.yaml#{key}" for key in ("prompts.system", "prompts.user", "sampling")),
        *("evals/run.py#TEMPERATURE", "evals/run.py#JUDGE_PROMPT", "evals/chat.json#messages"),
        *("evals/late.py", "prompts/fix.j2"),
    }
    assert folder.json(LOCK)["files"].keys() == proposed
    assert all(name in done.stdout for name in proposed)
    folder.edit("evals/config.yaml", "workers: 4", "workers: 8")
    assert folder.findings() == []
    for start in ("[paths]", "system =", "template ="):
        folder.edit("evallock.toml", f"# {start}", start)
    assert folder.load().settings.paths.template == "evals/config.yaml#prompts.user"


def test_look_alikes_do_not_cost_the_starter(folder):
    folder.write(NO_PROMPTS).git("init")
    folder.evallock("init")
    assert folder.load().cases.keys() == {"midpoint"}


@pytest.mark.parametrize("locked", [{"evallock.toml": "# Mine.\n"}, {LOCK: {"files": {}}}])
def test_existing_settings_or_a_lock_only_get_a_proposal(folder, locked):
    done = folder.write(OWN_HARNESS | locked).evallock("init")
    assert '"evals/run.py#JUDGE_PROMPT",' in done.stdout
    assert "include" not in folder.read("evallock.toml")
    assert (folder.findings(), folder.load().inputs) == ([], frozenset())


def test_a_lone_template_gets_no_system_prompt(folder):
    folder.write({"harness/prompt.tmpl": "{{ task }}\n"}).evallock("init")
    assert folder.load().inputs == {"harness/prompt.tmpl"}


def test_the_starter_can_be_had_later_and_accepts_no_drift(folder):
    assert "--starter" in folder.write(OWN_HARNESS).evallock("init").stdout
    folder.write({"prompts/fix.j2": "Drifted.\n"}).evallock("init", "--starter")
    assert folder.load().cases.keys() == {"midpoint"}
    assert [found["path"] for found in folder.findings()] == ["prompts/fix.j2"]


def test_deep_inside_a_folder_that_git_ignores(folder):
    folder.write({".gitignore": "scratch/\n"}).git("init")
    done = folder.below("scratch/a/b").write(OWN_HARNESS).evallock("init")
    assert (done.returncode, "git ignores" in done.stdout) == (0, True)
    assert "  prompts/fix.j2\n" in done.stdout
