"""The only module that starts compilers and test programs."""

import os
import subprocess
from collections.abc import Sequence

from evallock.text import decode


def ask(command: Sequence[str]) -> str | None:
    """The output of a quick, trusted query, or None if it fails."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            env=os.environ | {"LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return decode(done.stdout) if done.returncode == 0 else None
