import pytest

from tests.server.client import Ide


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
