"""What an agent may never read, whatever its settings name."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from evallock.host.processes import ask
from evallock.host.storage import cache_folder
from evallock.models.exchange import Unusable
from evallock.project import Project

# What ordinary programs fail without. The rest of /etc can hold credentials.
SYSTEM_SETTINGS = tuple(
    f"/etc/{name}"
    for name in (
        *("passwd", "group", "nsswitch.conf", "hosts", "host.conf", "gai.conf", "localtime"),
        *("os-release", "debian_version", "mime.types", "magic", "terminfo", "bash.bashrc"),
        *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/openssl.cnf"),
        *("pki/ca-trust", "crypto-policies"),
    )
)


class Privacy:
    def __init__(self, project: Project) -> None:
        root = project.root.resolve()
        places = [root]
        histories = [history for place in places for history in _histories_around(place)]
        # Nothing in these is readable.
        self._closed = [cache_folder(), (root / project.settings.paths.runs).resolve()]
        self._closed += [git for git, _ in histories]
        # A part of these is, where it is named: an installation in the home folder, for example.
        self._private = [*places, Path.home().resolve()]
        self._private += [copy for _, copies in histories for copy in copies]
        self._secrets = [
            (root / path).resolve() for path in (*project.secrets, *project.case_files)
        ]
        self._root = root

    def hidden(self) -> list[Path]:
        """These are cut out of any readable folder that holds them."""
        scratch = Path(tempfile.gettempdir()).resolve().glob("evallock-*")
        oracles = {path.parent for path in self._secrets}
        paths = (*self._closed, *self._private, *oracles, *scratch)
        return [path for path in paths if path != Path("/")]

    def refuse_any_of(self, readable: Iterable[Path]) -> None:
        """Those that cannot be made safe by cutting a folder out."""
        for path in readable:
            real = path.resolve()
            closed = [folder for folder in self._closed if real.is_relative_to(folder)]
            if real != self._root and real.is_relative_to(self._root):
                closed += [secret for secret in self._secrets if secret.is_relative_to(real)]
            if closed and real not in self._closed:
                raise Unusable(
                    f"the agent may not read {path}, because of {closed[0]}. "
                    "Keep its files elsewhere, and check `command` and `readable`."
                )


def _histories_around(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Git's own folder for each repository that holds this one, with its copies in work trees."""
    for top in (folder, *folder.parents):
        options = ["-c", "safe.directory=*", f"--git-dir={top / '.git'}"]
        if not os.path.exists(top / ".git"):
            continue
        common = (ask(["git", *options, "rev-parse", "--git-common-dir"]) or "").rstrip("\n")
        listing = ask(["git", *options, "worktree", "list", "--porcelain"]) or ""
        trees = re.findall(r"^worktree (.+)", listing, re.MULTILINE)
        copies = [Path(tree, folder.relative_to(top)).resolve() for tree in trees]
        yield (top / (common or ".git")).resolve(), copies
