import pytest

from tests.repositories import RepositoryProject


@pytest.fixture
def spans(folder):
    return RepositoryProject(folder)
