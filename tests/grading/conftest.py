import shutil

import pytest

import evallock
from tests.support import CASE, FILES

KEPT = ("tasks", "include", "src", "tests", "oracles")


@pytest.fixture
def case(folder):
    """The `wrap` case as a lone manifest.json, with no lock, settings or git."""
    files = {path: text for path, text in FILES.items() if path.split("/")[0] in KEPT}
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
