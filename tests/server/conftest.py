import pytest

from tests.model_server import serving
from tests.server.client import Ide
from tests.support import MASKED, RIGHT, wrap_patch


@pytest.fixture
async def start():
    """Starts servers, and checks that each ends when it is asked to."""
    started = []

    async def start(folder, kind="vscode", **options):
        started.append(await Ide.start(folder, kind, **options))
        return started[-1]

    yield start
    for ide in started:
        await ide.stop()


@pytest.fixture
async def ide(start, repo):
    return await start(repo)


@pytest.fixture
def model(repo, monkeypatch):
    """The project's model, which overfits when it is told to be clever."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as model:
        model.script = lambda seen: wrap_patch(MASKED if "clever" in seen.text else RIGHT)
        table = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{model.url}"\n'
        repo.write({"evallock.toml": repo.read("evallock.toml") + table}).lock()
        repo.commit("Name the model")
        yield model
