"""Running git on a repository that is not the project's own."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from evallock.errors import EvallockError, MachineFault
from evallock.host.network import is_offline
from evallock.text import decode

# The variables by which git, in a hook, points at the user's repository.
_LOCAL_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_FIXED = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
# Left alone, git maps whole packs and holds any file below 512 MB in memory.
_SMALL_MEMORY = (
    "core.packedGitWindowSize=4m",
    "core.packedGitLimit=16m",
    "core.deltaBaseCacheLimit=16m",
    "core.bigFileThreshold=16m",
)


class RepositoryError(EvallockError):
    """A repository, a commit or a diff for it cannot be used."""


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    variables: Mapping[str, str] | None = None,
) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCAL_VARIABLES}
    if is_offline():  # A partial clone would connect by itself, for any file that it lacks.
        inherited["GIT_ALLOW_PROTOCOL"] = "file"
    try:
        done = subprocess.run(
            ["git", *(word for setting in _SMALL_MEMORY for word in ("-c", setting)), *arguments],
            cwd=folder,
            env={**inherited, **_FIXED, **(variables or {})},
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except FileNotFoundError as error:
        raise MachineFault(f"repository cases need git and the folder {folder}: {error}") from error
    if done.returncode < 0:
        raise MachineFault(f"`git {arguments[0]}` was ended by signal {-done.returncode}.")
    if done.returncode:
        raise RepositoryError(decode(done.stderr).strip()[-2000:])
    return done.stdout or b""


def records(output: bytes) -> list[str]:
    return decode(output).split("\0")[:-1]
