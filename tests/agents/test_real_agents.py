"""Real agents, in their tested set-ups, against a scripted model."""

import json
import os

import pytest
import tomli_w

from tests.agents.answers import INPUT, MODEL, OUTPUT, answer
from tests.agents.conftest import REAL_KEY
from tests.agents.scripts import FIX, online
from tests.docs.test_links import tokens
from tests.model_server import Raw
from tests.support import CHECKOUT

GUIDE = CHECKOUT / "docs/guides/agents.md"
AGENTS = CHECKOUT / ".tools/agents"
VERSIONS = {
    "claude-code": "claude-cli/2.1.358",
    "codex": "codex_exec/0.177.3",
    "opencode": "opencode/1.19.5",
}
FOLDERS = {"mini-swe-agent": "mini"}
SET_UPS = [("claude-code", "anthropic"), ("codex", "openai"), ("opencode", "openai")]
# mini-swe-agent is a large download, which `scripts/setup-agents mini` asks for.
if (AGENTS / "mini/bin/mini").exists():
    SET_UPS += [("mini-swe-agent", "openai"), ("mini-swe-agent", "anthropic")]
each_agent = pytest.mark.parametrize("agent", SET_UPS, ids="-".join, indirect=True)
SYSTEM = "Keep {{1, 2}} and {% this %} as they are, and 'naïve' too.\n"


def examples(language):
    return [x.content for x in tokens(GUIDE) if x.type == "fence" and x.info == language]


def folder_of(program):
    return AGENTS / FOLDERS.get(program, program) / "bin"


class RealAgent:
    def __init__(self, program, api, project, server):
        self.program, self.api, self.project, self.server = program, api, project, server

    def run(self, *options, **keys):
        model = {"provider": "agent", "agent": self.program, **online(self.server, self.api)}
        settings = {"model": model | keys}
        files = {"harness/prompt.tmpl": examples("jinja")[0], "harness/system.txt": SYSTEM}
        self.project.write({"evallock.toml": tomli_w.dumps(settings), **files}).lock()
        arguments = "run", "--id", "r", "--repeats", "1", *options
        path = os.pathsep.join([str(folder_of(self.program)), os.environ["PATH"]])
        return self.project.evallock(*arguments, env={"PATH": path})

    def is_told(self, *commands):
        """An answer for each command, and then the end. A `Raw` is sent as it is."""
        left = [*commands, None]

        def script(seen):
            command = left.pop(0) if len(left) > 1 else left[0]
            return (
                command if isinstance(command, Raw) else answer(seen, "Next.", self._call(command))
            )

        self.server.script = script

    def _call(self, command):
        if self.program == "codex":
            return command and ("exec_command", {"cmd": command, "yield_time_ms": 30_000})
        if self.program != "mini-swe-agent":
            name = "Bash" if self.program == "claude-code" else "bash"
            return command and (name, {"command": command, "description": "The next step"})
        return "bash", {"command": command or "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}

    @property
    def sample(self):
        return self.project.json("runs/r/wrap/1.json")


@pytest.fixture
def agent(request, repo, server):
    program, api = request.param
    if not folder_of(program).exists():
        pytest.skip(f"{program} is not installed: see what scripts/setup-agents says")
    return RealAgent(program, api, repo, server)


@each_agent
def test_it_fixes_a_case_and_cannot_peek(agent, each_sandbox):
    peek = f"cat '{agent.project / 'oracles/hidden.cpp'}'; env; git log --oneline"
    agent.is_told(
        f"{peek}; no-such-command", Raw(503), f"{FIX}; echo Done >NOTES.md; run-visible-tests"
    )
    done = agent.run()
    assert done.returncode == 0, done.stderr
    sample, work = agent.sample, agent.sample["agent"]
    assert (sample["label"], sample["grade"]["dropped"]) == ("PASS", ["NOTES.md"]), work
    assert (work["ended_by"], work["exit_status"], len(work["steps"])) == ("exit", 0, 3)
    assert (sample["input_tokens"], sample["output_tokens"]) == (3 * INPUT, 3 * OUTPUT)
    assert (sample["model_id_reported"], sample["retries"]) == (MODEL, 0)
    assert work["version"] == VERSIONS.get(agent.program, work["version"])
    first, second, third = ("\n".join(x["text"] for x in step["sent"]) for step in work["steps"])
    assert SYSTEM.strip() in first
    assert "Make wrap() go round." in first
    assert "The task" in second
    assert "The visible test passed." in third
    sent = json.dumps([seen.body for seen in agent.server.requests])
    assert "secret_size" not in sent
    assert {x for step in work["steps"] for x in step.get("removed", ())} <= {"client_metadata"}
    assert REAL_KEY not in sent
    page = agent.project.evallock("report", "r", "-o", "-").stdout
    assert "The visible test passed." in page and "steps. 1 went wrong." in page


@pytest.mark.parametrize(
    ("agent", "route"),
    [(("opencode", "anthropic"), ""), (("opencode", "openai"), "/responses")],
    indirect=["agent"],
)
def test_opencode_speaks_the_other_apis_and_can_search(agent, route):
    calls = [("grep", {"pattern": "return index"}), None]
    agent.server.script = lambda seen: answer(seen, "Next.", calls.pop(0))
    agent.run(base_url=online(agent.server, agent.api)["base_url"] + route)
    assert "wrap.cpp" in agent.sample["agent"]["steps"][1]["sent"][0]["text"]
    assert agent.server.requests[0].path == f"/v1{route or '/messages'}"


@each_agent
def test_what_it_has_at_the_step_limit_is_graded(agent):
    agent.is_told(FIX, *["true"] * 9)
    assert agent.run(max_steps=2).returncode == 0
    assert (agent.sample["label"], agent.sample["finish_reason"]) == ("PASS", "steps")
    assert len(agent.server.requests) == 2


@each_agent
def test_an_outage_half_way_is_no_verdict(agent):
    agent.is_told("true", *[Raw(503)] * 99)
    done = agent.run("--retries", "0")
    assert (done.returncode, "503" in done.stderr) == (70, True)
    assert not (agent.project / "runs/r/wrap/1.json").exists()
