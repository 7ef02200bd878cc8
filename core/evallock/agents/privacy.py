"""What an agent may never read, whatever its settings name."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from evallock.host.processes import ask
from evallock.host.storage import cache_folder
from evallock.models.exchange import Unusable
from evallock.project import Case, Project
from evallock.repositories.addresses import is_url
from evallock.text import decode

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
_CHANGED_FILE = re.compile(r"^\+\+\+ (?:b/)?([^\t\n]+)", re.MULTILINE)


class Privacy:
    def __init__(self, project: Project, reworded: Iterable[str]) -> None:
        """An experiment has two versions of the `reworded` prompts, and the disk has only one."""
        self._project, root = project, project.root.resolve()
        self._root = root
        # The repositories on this machine that cases come from. They hold the fixes.
        self._origins: defaultdict[Path, list[Case]] = defaultdict(list)
        for case in project.cases.values():
            if case.repository and (folder := _local_folder(case.repository.url, root)):
                self._origins[folder].append(case)
        places = dict.fromkeys([root, *self._origins])
        histories = [history for place in places for history in _histories_around(place)]
        # Nothing in these is readable.
        self._closed = [cache_folder(), (root / project.settings.paths.runs).resolve()]
        self._closed += [git for git, _ in histories]
        self._closed += [bare for bare in self._origins if not (bare / ".git").exists()]
        # A part of these is, where it is named: an installation in the home folder, for example.
        self._private = [*places, Path.home().resolve()]
        self._private += [copy for _, copies in histories for copy in copies]
        self._secrets = [
            (root / path).resolve() for path in (*project.secrets, *project.case_files)
        ]
        self._prompts = [(root / project.snapshot.file_of(path)).resolve() for path in reworded]

    def hidden(self) -> list[Path]:
        """These are cut out of any readable folder that holds them."""
        scratch = Path(tempfile.gettempdir()).resolve().glob("evallock-*")
        oracles = {path.parent for path in self._secrets}
        paths = (*self._closed, *self._private, *oracles, *self._prompts, *scratch)
        return [path for path in paths if path != Path("/")]

    def refuse_any_of(self, readable: Iterable[Path]) -> None:
        """Those that cannot be made safe by cutting a folder out."""
        for path in readable:
            real = path.resolve()
            if real in self._prompts:
                raise Unusable(
                    f"the agent may not read {path}, because it holds the prompt, of which a "
                    "replay has two versions. Pass the prompt on with {{system_prompt}}, "
                    "{{user_prompt}} or {{prompt}} in `command` or `env`."
                )
            closed = [folder for folder in self._closed if real.is_relative_to(folder)]
            closed += [secret for secret in self._secrets_near(real) if secret.is_relative_to(real)]
            if closed and real not in self._closed:
                raise Unusable(
                    f"the agent may not read {path}, because of {closed[0]}. "
                    "Keep its files elsewhere, and check `command` and `readable`."
                )

    def _secrets_near(self, path: Path) -> Iterator[Path]:
        """Those of each private folder that this path is a part of."""
        if self._root in path.parents:
            yield from self._secrets
        for origin in self._origins.keys() & set(path.parents):
            for case in self._origins[origin]:
                yield from (origin / file for file in _answer_files(self._project, case))


def _local_folder(location: str, root: Path) -> Path | None:
    if location.startswith("file://"):
        return Path(unquote(urlsplit(location).path)).resolve()
    return None if is_url(location) else (root / os.path.expanduser(location)).resolve()


def _answer_files(project: Project, case: Case) -> Iterator[str]:
    """Where a later checkout of a case's repository has the fix or the hidden tests."""
    yield from case.sources
    for diff in project.case_file(case).secret:
        yield from _CHANGED_FILE.findall(decode(project.snapshot.peek(diff) or b""))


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
