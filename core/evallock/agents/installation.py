"""Finding an agent's program, and the files that it needs in order to start."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from evallock.host.processes import ask
from evallock.models.exchange import Unusable

_INTERPRETER = re.compile(r"(?:python|pypy|node|perl|ruby|bash|dash|zsh|sh)[\d.]*")
# After one of these, an interpreter's arguments are code or a module, and name no script.
_NO_SCRIPT = re.compile(r"-[a-zA-Z]*[cmepsXWro]|--eval|--print|-")
_ASSIGNMENT = re.compile(r"\w+=")
_ROOT = re.compile(r"^\{\{ *root *\}\}")
_PARTS = ("bin", "lib", "lib64", "libexec", "share", "ssl", "pyvenv.cfg")
_MARKS = ("pyvenv.cfg", "conda-meta")
_MOST_LINKS = 40


class Installation:
    """`command` has full paths, `files` must be readable, and `programs` must be on PATH."""

    def __init__(
        self, words: Sequence[str], readable: Sequence[str], root: Path, needed: Mapping[str, str]
    ) -> None:
        """`needed` are programs that it runs, each with a command that installs it."""
        self._root = root
        self.files: dict[Path, None] = {}
        self.programs: dict[Path, None] = {}
        self._followed: set[Path] = set()
        for written in readable:
            self._add_readable(written)
        for name, command in needed.items():
            if (program := self._find(name)) is None:
                raise Unusable(
                    f"the agent needs `{name}` on PATH. Install it, as with `{command}`."
                )
            self._add_program(program)
            # A link to it may lead through a folder that the sandbox does not have.
            self.programs[program.resolve().parent] = None
        self.command = self._located(list(words))

    def _add_readable(self, written: str) -> None:
        path = self._absolute(written)
        if not path.exists():
            raise Unusable(f"{path} does not exist. Check `readable` in the model's settings.")
        self.files[path] = None
        if (path / "bin").is_dir():
            self.programs[path / "bin"] = None
        self._add_base_python(path)

    def _located(self, words: list[str]) -> list[str]:
        program = self._find(words[0])
        if program is None:
            raise Unusable(
                f"cannot start {words[0]}: there is no such program. "
                "Check `command` in the model's settings."
            )
        rest = words[1:]
        if program.name == "env" and (start := _after_env(rest)) is not None:
            rest[start:] = self._located(rest[start:])
        elif _INTERPRETER.fullmatch(program.name) and (start := _script_among(rest)) is not None:
            script = self._absolute(rest[start])
            if not script.is_file():
                raise Unusable(f"cannot start {words[0]}: there is no script {script}.")
            rest[start] = str(self._add_program(script))
        return [str(self._add_program(program)), *rest]

    def _find(self, name: str) -> Path | None:
        if "/" in name:
            return path if (path := self._absolute(name)).is_file() else None
        folders = [*os.get_exec_path(), *map(str, self.programs)]
        found = shutil.which(name, path=os.pathsep.join(folders))
        if found is None:
            return None
        program = _behind_shim(Path(os.path.abspath(found)))
        self.programs[program.parent] = None
        return program

    def _add_program(self, program: Path) -> Path:
        """Gives the path by which the program finds the rest of its installation."""
        hops = list(_links_from(program))
        if program not in self._followed:
            self._followed.add(program)
            for hop in hops:
                self.files |= dict.fromkeys(self._installed_with(hop) or [hop])
                self._add_base_python(hop.parent.parent)
            self._add_interpreter(hops[-1])
        return next((hop for hop in hops if self._installed_with(hop)), hops[-1])

    def _installed_with(self, program: Path) -> list[Path]:
        if packages := [folder for folder in program.parents if folder.name == "node_modules"]:
            return packages[-1:]
        prefix, home = program.parent.parent, Path.home()
        # These have a `bin` too, but what lies beside it is the user's own.
        is_personal = prefix in (home, home / ".local") or _is_inside(prefix, self._root)
        is_marked = any((prefix / mark).exists() for mark in _MARKS)
        if program.parent.name != "bin" or (is_personal and not is_marked):
            return []
        return [prefix / part for part in _PARTS if (prefix / part).exists()]

    def _add_base_python(self, prefix: Path) -> None:
        settings = prefix / "pyvenv.cfg"
        if not settings.is_file():
            return
        self._add_program(prefix / "bin/python")
        if home := re.search(rb"^home *= *(.+?)\s*$", settings.read_bytes(), re.MULTILINE):
            self.files |= dict.fromkeys(self._installed_with(Path(os.fsdecode(home[1]), "python")))

    def _add_interpreter(self, script: Path) -> None:
        try:
            with script.open("rb") as file:
                line = os.fsdecode(file.readline(512))
            words = shlex.split(line[2:]) if line.startswith("#!") else []
        except (OSError, ValueError):  # Starting it will say what is wrong.
            return
        if words and os.path.basename(words[0]) == "env":
            words = [word for word in words[1:] if word[:1] != "-" and not _ASSIGNMENT.match(word)]
        if words and (interpreter := self._find(words[0])):
            self._add_program(interpreter)

    def _absolute(self, written: str) -> Path:
        written = _ROOT.sub(".", written)
        return Path(os.path.abspath(self._root / os.path.expanduser(written)))


def _after_env(words: list[str]) -> int | None:
    start = next((n for n, word in enumerate(words) if not _ASSIGNMENT.match(word)), None)
    return None if start is None or words[start].startswith("-") else start


def _script_among(words: list[str]) -> int | None:
    for position, word in enumerate(words):
        if _NO_SCRIPT.fullmatch(word):
            return None
        if not word.startswith("-"):
            return position
    return None


def _links_from(path: Path) -> Iterator[Path]:
    for _ in range(_MOST_LINKS):
        yield path
        if (real_folder := path.parent.resolve()) != path.parent:
            yield (path := real_folder / path.name)
        if not path.is_symlink():
            return
        path = Path(os.path.normpath(path.parent / os.readlink(path)))


def _behind_shim(program: Path) -> Path:
    """A shim of pyenv, asdf or mise chooses a version by files that the sandbox does not have."""
    if program.parent.name != "shims":
        return program
    home = program.parent.parent
    name = home.name.lstrip(".")
    manager = shutil.which(name, path=os.pathsep.join([str(home / "bin"), *os.get_exec_path()]))
    answer = ask([manager, "which", program.name]) if manager else None
    return Path(answer.strip()) if answer else program


def _is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
