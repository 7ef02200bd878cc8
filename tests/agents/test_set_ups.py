"""`agent = "NAME"` in the settings."""

import pytest

from evallock.models.exchange import Unusable
from evallock.project import agent_set_ups
from tests.agents.scripts import CLIENT, online

CODEX = '[model]\nprovider = "agent"\nagent = "codex"\nname = "some-model"\n'


def test_the_lock_holds_the_whole_set_up(repo):
    repo.write({"evallock.toml": f'{CODEX}env = {{ RUST_LOG = "info" }}\n'}).lock()
    assert repo.evallock("check").returncode == 0
    lock = repo.json("harness/harness.lock.json")
    model = lock["settings"]["model"]
    assert (model["api"], model["env"]) == ("openai", {"RUST_LOG": "info"})
    # As if an earlier evallock had spelt it otherwise.
    model["command"].remove("--ephemeral")
    done = repo.write({"harness/harness.lock.json": lock}).evallock("check")
    assert (done.returncode, "model.command" in done.stdout) == (1, True)


def test_another_agent_is_one_change(repo):
    repo.write({"evallock.toml": CODEX}).lock()
    said = (
        repo.write({"evallock.toml": CODEX.replace("codex", "opencode")}).evallock("check").stdout
    )
    assert (said.count("drift:"), "model.agent" in said) == (1, True)


def test_an_agent_that_was_upgraded_does_not_go_unnoticed(bench, server):
    def run(version, *options):
        header = f'{{"User-Agent": "mine/{version} (Linux)", "Authorization"'
        bench.python(CLIENT.replace('{"Authorization"', header), "ask()", **online(server))
        bench.project.lock()
        return bench.project.evallock("run", *options).stderr

    run("1.0", "--id", "old", "--repeats", 1)
    run("1.1", "--id", "new", "--repeats", 1)
    said = bench.project.evallock("flip", "old", "new").stderr
    assert 'version ("mine/1.0" to "mine/1.1")' in said
    assert "CHANGED DURING THE RUN" in run("1.1", "--id", "old", "--repeats", 2)


def test_each_set_up_can_be_a_named_model(repo):
    for name, set_up in agent_set_ups.SET_UPS.items():
        table = CODEX.replace("[model]", "[models.other]").replace("codex", name)
        model = repo.write({"evallock.toml": table}).load().settings.models["other"]
        assert model.command[0] in set_up.programs


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (CODEX.replace("codex", "claude"), "Choose from claude-code"),
        (f'{CODEX}command = "codex"\n', "sets `command` itself"),
        (f'{CODEX}api = "anthropic"\n', "speaks only the `openai` API"),
        (CODEX.replace('name = "some-model"\n', ""), "needs `name`"),
        (CODEX.replace('"agent"', '"openai"'), "only an agent has `agent`"),
    ],
)
def test_a_mistake_is_named(repo, settings, words):
    assert words in str(repo.write({"evallock.toml": settings}).load().settings_problems)


def test_a_missing_program_comes_with_the_way_to_install_it(bench, server, monkeypatch):
    bench.project.write({"evallock.toml": CODEX.replace("codex", "opencode")})
    bench.tools.write({"opencode": ""})
    (bench.tools / "opencode").chmod(0o755)
    monkeypatch.setattr("os.get_exec_path", lambda *_: [str(bench.tools.path)])
    with pytest.raises(Unusable, match=r"needs `rg`.*ripgrep"):
        bench.open()
