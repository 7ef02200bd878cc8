"""Finding what scripts/setup-editors has set up."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import CHECKOUT

TOOLS = CHECKOUT / ".tools"


def program(*names):
    path = os.pathsep.join([os.environ["PATH"], *map(str, TOOLS.glob("*/bin"))])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    if found is None:
        pytest.skip(f"{names[0]} is not installed: see what scripts/setup-editors says")
    return Path(found)
