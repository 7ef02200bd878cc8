import sys
from contextlib import ExitStack, closing
from textwrap import dedent

import pytest
import tomli_w

from evallock.agents.provider import Agent
from evallock.models.client import Traffic
from evallock.models.exchange import Message, Request
from tests.model_server import serving
from tests.support import Folder

REAL_KEY = "sk-the-real-key-0123456789"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", REAL_KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", REAL_KEY)
    with serving() as server:
        server.play("Done.")
        yield server


@pytest.fixture(params=["bubblewrap", "landlock"])
def each_sandbox(request, monkeypatch):
    monkeypatch.setenv("EVALLOCK_SANDBOX", request.param)
    return request.param


class Bench:
    """A project whose model is an agent."""

    def __init__(self, project, tools, stack):
        self.project, self.tools, self._stack = project, tools, stack

    def use(self, command, **keys):
        model = {"provider": "agent", "command": [str(word) for word in command], **keys}
        settings = {"model": model, "decode": {"temperature": 0.2}}
        self.project.write({"evallock.toml": tomli_w.dumps(settings)})
        return self

    def shell(self, script, **keys):
        return self.use(["sh", "-c", dedent(script)], **keys)

    def python(self, *parts, **keys):
        self.tools.write({"agent.py": "\n".join(map(dedent, parts))})
        return self.use([sys.executable, "-S", self.tools / "agent.py"], **keys)

    def open(self, reworded=(), **traffic):
        project = self.project.load()
        assert not project.settings_problems
        agent = Agent(
            project.settings.model, project, Traffic(first_wait=0.01, **traffic), reworded
        )
        return self._stack.enter_context(closing(agent))

    def sample(self, case="wrap", **traffic):
        return self.open(**traffic).complete(request_for(case))


def request_for(case="wrap"):
    return Request("Be brief.", (Message("user", "Fix it."),), {"temperature": 0.2}, case)


@pytest.fixture
def bench(repo, tmp_path):
    with ExitStack() as stack:
        yield Bench(repo, Folder(tmp_path).below("agent's tools"), stack)
