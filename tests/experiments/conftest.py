import pytest

from tests.experiments.replies import GOOD
from tests.model_server import serving


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as server:
        server.play(GOOD)
        yield server


@pytest.fixture
def lab(repo, server):
    """A committed project whose model is the scripted server."""
    model = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{server.url}"\n\n'
    repo.write({"evallock.toml": model + repo.read("evallock.toml"), ".gitignore": "runs/\n"})
    repo.lock()
    repo.commit("Name the model")
    return repo
