import compileall
import os
import shutil
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

import evallock
from tests.hosting import Host
from tests.support import CASE, CHECKOUT, FILES, Folder, make_project

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_sessionstart():
    """Containers often set PYTHONDONTWRITEBYTECODE, and every command would compile us again."""
    for package in ("core", "server", "hooks"):
        compileall.compile_dir(CHECKOUT / package, quiet=1)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keep tests away from the user's git settings and cache, and from a calling hook's index."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    local_variables = subprocess.check_output(["git", "rev-parse", "--local-env-vars"], text=True)
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            *local_variables.split(),
            "PRE_COMMIT",
            "EVALLOCK_SCHEDULER",
            "EVALLOCK_OFFLINE",
            "EVALLOCK_CLONES",
            "OPENAI_BASE_URL",
            "ANTHROPIC_BASE_URL",
        ]:
            patch.delenv(name, raising=False)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("EVALLOCK_CACHE_DIR", str(shared / "cache"))
        patch.setenv("PRE_COMMIT_HOME", str(shared / "pre-commit"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_reaches_children():
    """A suite that runs as a background job ignores SIGINT, and its children would too."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture
def folder(tmp_path):
    """An empty folder, with a name as awkward as real ones."""
    path = tmp_path / "my projét"
    path.mkdir()
    return Folder(path)


@pytest.fixture
def project(folder):
    """A locked project with one case, `wrap`, and no git."""
    return make_project(folder)


@pytest.fixture
def repo(project):
    """The same project, committed."""
    project.git("init", "-b", "main")
    project.commit("Lock the project")
    return project


@pytest.fixture
def case(folder):
    """The `wrap` case as a lone manifest.json, with no lock, settings or git."""
    kept = ("tasks", "include", "src", "tests", "oracles")
    files = {path: text for path, text in FILES.items() if path.split("/")[0] in kept}
    return folder.write(files | {"manifest.json": CASE})


@pytest.fixture
def grade(case):
    """Grades a patch, after adding any keyword arguments to the case."""

    def run(patch, **keys):
        case.write({"manifest.json": case.json("manifest.json") | keys})
        return evallock.grade(patch, project=case.path)

    return run


@pytest.fixture(params=["g++", "clang"])
def each_compiler(request, case):
    if shutil.which(request.param) is None:
        pytest.skip(f"not installed: {request.param}")
    case.write({"evallock.toml": f'[toolchain]\ncc = "{request.param}"\n'})
    return request.param


@pytest.fixture
def cluster(tmp_path):
    """A Dask scheduler with no worker yet."""
    from tests.cluster import running_cluster

    with running_cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def code_host(tmp_path, monkeypatch):
    """Repositories and files on a loopback server."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:http")
    served = Host(Folder(tmp_path).below("host"))
    threading.Thread(target=served.server.serve_forever, args=[0.02], daemon=True).start()
    yield served
    served.server.shutdown()
    served.server.server_close()


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty cache. Calling it gives another, as on a teammate's machine."""
    numbers = count()

    def renew():
        monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / f"cache-{next(numbers)}"))

    renew()
    return renew
