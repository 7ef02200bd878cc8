import shutil

import pytest

from tests.experiments.replies import GOOD
from tests.model_server import serving
from tests.support import LOCK, Folder, make_project


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as server:
        server.play(GOOD)
        yield server


@pytest.fixture
def lab(repo, server):
    """A committed project whose model is the scripted server."""
    name_the_model(repo, server).commit("Name the model")
    return repo


@pytest.fixture(scope="session")
def first_baseline(tmp_path_factory):
    project = make_project(Folder(tmp_path_factory.mktemp("based")))
    with serving() as server, pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPENAI_API_KEY", raising=False)
        server.play(GOOD)
        assert name_the_model(project, server).evallock("run", "--id", "base").returncode == 0
        assert project.evallock("baseline", "base").returncode == 0
        assert len(server.requests) == 5
    return project, server.url


@pytest.fixture
def based(first_baseline, folder, server):
    """A lab with a baseline of five passes, which is sampled once for all tests."""
    project, url = first_baseline
    shutil.copytree(project.path, folder.path, dirs_exist_ok=True)
    for path in ("evallock.toml", LOCK, "runs/base/run.json"):
        folder.edit(path, url, server.url)
    folder.git("init", "-b", "main")
    folder.commit()
    return folder


def name_the_model(repo, server):
    model = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{server.url}"\n\n'
    repo.write({"evallock.toml": model + repo.read("evallock.toml"), ".gitignore": "runs/\n"})
    repo.lock()
    return repo
