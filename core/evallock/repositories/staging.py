"""A version of a tree, held in a git index of its own. No file is in memory until it is read."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evallock.repositories.build_edits import words_of_text
from evallock.repositories.git import RepositoryError, git, records
from evallock.repositories.trees import Tree
from evallock.text import decode, encode

_PLAIN, _EXECUTABLE = "100644", "100755"
_SHA256_SETTINGS = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
# The user's filters and line-end settings would make a verdict depend on the machine.
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
}


class IndexEntry(NamedTuple):
    mode: str
    object_id: str

    @property
    def is_file(self) -> bool:
        """Neither a link nor a submodule."""
        return self.mode in (_PLAIN, _EXECUTABLE)


class StagedTree:
    """It never changes: each edit gives a new one. All last as long as their scratch folder."""

    def __init__(self, store: Path, index: Path, blobs: dict[str, bytes]) -> None:
        self._store, self._index, self._blobs = store, index, blobs

    @classmethod
    def of(cls, tree: Tree, scratch: Path, *others: Tree) -> "StagedTree":
        """It can take entries from the `others`."""
        top, *rest = tree.parts
        store = Path(tempfile.mkdtemp(prefix="git-", dir=scratch))
        for folder in ("objects/info", "refs", "empty"):
            (store / folder).mkdir(parents=True)
        (store / "HEAD").write_bytes(b"ref: refs/heads/main\n")
        settings = "[core]\nattributesFile =\n" + _SHA256_SETTINGS * (len(top.commit) == 64)
        (store / "config").write_bytes(encode(settings))
        parts = (part for each in (tree, *others) for part in each.parts)
        alternates = "".join(dict.fromkeys(f"{part.objects}\n" for part in parts))
        (store / "objects/info/alternates").write_bytes(encode(alternates))
        staged = cls(store, store / "index", {})
        staged._git("read-tree", top.commit)
        added = [
            entry.replace("\t", f"\t{part.prefix}", 1) + "\0"
            for part in rest
            for entry in records(staged._git("ls-tree", "-rz", part.commit))
        ]
        if added:
            staged._git("update-index", "-z", "--index-info", stdin=encode("".join(added)))
        return staged

    @cached_property
    def entries(self) -> dict[str, IndexEntry]:
        lines = (record.partition("\t") for record in records(self._git("ls-files", "-sz")))
        return {path: IndexEntry(*details.split()[:2]) for details, _, path in lines}

    @cached_property
    def identity(self) -> str:
        return decode(self._git("write-tree", "--missing-ok")).strip()

    def files(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry.is_file]

    def read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        if entry is None or not entry.is_file:
            return None
        if entry.object_id not in self._blobs:
            self._blobs[entry.object_id] = self._git("cat-file", "blob", entry.object_id)
        return self._blobs[entry.object_id]

    def files_with(self, words: Collection[str]) -> dict[str, set[str]]:
        """For each of these words that some file has, the paths of those files."""
        options = "--cached", "-I", "-F", "-w", "-o", "-z", "-f", "-"
        found: dict[str, set[str]] = {}
        # Git fails where it finds nothing.
        with suppress(RepositoryError):
            output = self._git("grep", *options, stdin=encode("\n".join(words))) if words else b""
            for path, word in re.findall(r"([^\0]*)\0(.*)\n", decode(output)):
                found.setdefault(word, set()).add(path)
        return found

    def changed_from(self, other: "StagedTree") -> set[str]:
        return {path for path, _ in self.entries.items() ^ other.entries.items()}

    def diff_from(self, other: "StagedTree") -> bytes:
        options = "-p", "--binary", "--no-renames"
        return self._git("diff-tree", *options, other.identity, self.identity)

    def with_diff(self, diff: bytes) -> "StagedTree":
        """Raises `RepositoryError` with git's words where it does not fit."""
        if not diff.strip():
            return self
        command, result = ("apply", "--cached", "--whitespace=nowarn"), self._copy()
        diff += b"" if diff.endswith(b"\n") else b"\n"
        try:
            result._git(*command, stdin=diff)
        except RepositoryError:  # The diff may have lost the CRs of the files that it changes.
            result._git(*command, "--ignore-whitespace", stdin=diff)
        return result

    def with_files(self, files: Mapping[str, bytes | None]) -> "StagedTree":
        """None deletes a file."""
        return self.with_entries(
            {
                path: None if data is None else self._stored(path, data)
                for path, data in files.items()
            }
        )

    def with_entries(self, entries: Mapping[str, IndexEntry | None]) -> "StagedTree":
        if not entries:
            return self
        gone = IndexEntry("0", "0" * len(next(iter(self.entries.values())).object_id))
        lines = "".join(f"{' '.join(entry or gone)}\t{path}\0" for path, entry in entries.items())
        result = self._copy()
        result._git("update-index", "-z", "--index-info", stdin=encode(lines))
        return result

    def merged(self, base: bytes, ours: bytes, theirs: bytes, joins_words: bool = False) -> bytes:
        """Both sides' changes to one file. Where they meet, the lines or words of both are kept."""
        texts = ours, base, theirs
        # With each word on a line of its own, edits meet only where they touch the same word.
        spread = [
            b"".join(encode(x).hex().encode() + b"\n" for x in words_of_text(decode(y)))
            for y in texts
        ]
        with suppress(RepositoryError):
            return self._merge(texts)
        with suppress(RepositoryError):
            return bytes.fromhex(decode(self._merge(spread, *["--union"] * joins_words)))
        return self._merge(texts, "--union")

    def _merge(self, texts: Iterable[bytes], *options: str) -> bytes:
        folder = Path(tempfile.mkdtemp(dir=self._store))
        paths = [folder / name for name in ("ours", "base", "theirs")]
        for path, content in zip(paths, texts, strict=True):
            path.write_bytes(content)
        # Without --diff3, git would weave two added blocks together at the lines that they share.
        return self._git("merge-file", "--diff3", *options, "-p", *map(str, paths))

    def write_to(self, folder: Path) -> None:
        """The files alone, as a checkout would have them, with no history."""
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._git("checkout-index", "--all", "--force", work_tree=folder)
        except RepositoryError as error:
            raise RepositoryError(
                f"cannot write the tree. Is the clone partial, or the disk full?\n{error}"
            ) from error

    def _stored(self, path: str, content: bytes) -> IndexEntry:
        object_id = decode(self._git("hash-object", "-w", "--stdin", stdin=content)).strip()
        old, self._blobs[object_id] = self.entries.get(path), content
        return IndexEntry(old.mode if old and old.is_file else _PLAIN, object_id)

    def _copy(self) -> "StagedTree":
        index = self._store / f"index-{os.urandom(8).hex()}"
        shutil.copyfile(self._index, index)
        return StagedTree(self._store, index, self._blobs)

    def _git(self, *arguments: str, stdin: bytes = b"", work_tree: Path | None = None) -> bytes:
        folder = work_tree or self._store / "empty"
        places = {
            "GIT_DIR": str(self._store),
            "GIT_INDEX_FILE": str(self._index),
            "GIT_WORK_TREE": str(folder),
        }
        return git(folder, *arguments, stdin=stdin, variables=_NO_SETTINGS | places)
