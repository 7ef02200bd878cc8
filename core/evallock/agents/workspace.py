"""The folders of one sample."""

import os
import shutil
from pathlib import Path

from evallock.agents.assignment import Assignment
from evallock.agents.products import BUILD_PRODUCTS
from evallock.errors import MachineFault
from evallock.host.calls import CallDesk
from evallock.host.machine import Machine
from evallock.host.processes import run_trusted
from evallock.text import encode

_IDENTITY = "[user]\n\tname = agent\n\temail = agent@example.invalid\n"
# With a fixed date, every sample of a case starts from the same commit.
_DATE = "2000-01-01T00:00:00Z"
# Otherwise the tree's .gitattributes would have `git stash` or `git checkout` rewrite whole files.
_AS_THEY_ARE = "* -text -ident -filter -working-tree-encoding\n"
GIT_ENVIRONMENT = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


class SampleFolders:
    def __init__(self, machine: Machine, folder: Path, assignment: Assignment, prompt: str) -> None:
        # What the diff is taken against. The agent cannot reach it.
        self.original = folder / "original"
        self.readable, self.writable = folder / "given", folder / "own"
        self.prompt_file, self.programs = self.readable / "prompt.txt", self.readable / "bin"
        self.tree, self.home = self.writable / "workspace", self.writable / "home"
        self.temporary = self.writable / "tmp"
        for made in (self.original, self.programs, self.home, self.temporary):
            made.mkdir(parents=True)
        self.prompt_file.write_bytes(encode(prompt))
        self.desk = CallDesk(machine, assignment.compiler, folder, ["run-visible-tests"])
        (self.home / ".gitconfig").write_text(_IDENTITY, encoding="utf-8")
        assignment.write_files(self.original)
        shutil.copytree(self.original, self.tree, symlinks=True)
        self._commit()

    def _commit(self) -> None:
        self._git("init", "--quiet", "--template=")
        self._git("symbolic-ref", "HEAD", "refs/heads/main")
        (self.tree / ".git/info").mkdir()
        (self.tree / ".git/info/exclude").write_text("\n".join(BUILD_PRODUCTS), encoding="utf-8")
        (self.tree / ".git/info/attributes").write_text(_AS_THEY_ARE, encoding="utf-8")
        self._git("add", "--all", "--force")
        self._git("-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "--message=The task")

    def _git(self, *arguments: str) -> None:
        """Only before the agent starts. After that, the repository is the agent's to rig."""
        dates = {"GIT_AUTHOR_DATE": _DATE, "GIT_COMMITTER_DATE": _DATE}
        paths = {"HOME": str(self.home), "PATH": os.pathsep.join(os.get_exec_path())}
        done = run_trusted(
            ["git", "-C", str(self.tree), *arguments], GIT_ENVIRONMENT | dates | paths
        )
        if not done.ok:
            raise MachineFault(
                f"an agent's workspace needs git, which failed: {done.stderr.strip()}"
            )
