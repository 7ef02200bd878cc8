"""Finding the prompts and decode parameters that a team's own harness already has."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from evallock.lock.history import History
from evallock.project import Project, Snapshot
from evallock.project.globs import glob_pattern
from evallock.project.parts import BadPart, Node, parse
from evallock.project.root import SETTINGS_FILE
from evallock.project.snapshot import join

Role = Literal["system", "template", "prompt", "decode"]

_MOST_FILES, _MOST_BYTES, _MOST_VALUES = 20_000, 256 * 2**10, 5_000
# A longer list is a data set, whose rows may well have a `prompt`.
_LONGEST_LIST = 10
_FEWEST_WORDS = 3
_HOTTEST = 2
_STRUCTURED = (".yaml", ".yml", ".json", ".toml", ".py")
_TEXT = (".txt", ".md", ".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".prompt", ".prompty")
_NOT_THE_HARNESS = re.compile(
    r"node_modules|site-packages|__pycache__|vendor|third.?party|external|build|dist|docs?|tests?"
    r"|results|outputs?|logs|runs",
    re.IGNORECASE,
)
_PROMPT = re.compile(r"prompt", re.IGNORECASE)
_SYSTEM = re.compile(r"(?:^|[^a-z])sys(?:tem)?(?:[^a-z]|$|prompt|message)", re.IGNORECASE)
_TEMPLATE = re.compile(r"template|(?:^|[^a-z])user(?:[^a-z]|$|prompt|message)", re.IGNORECASE)
_SENTENCE = re.compile(r"""["'][\s\\]*[^\s"']+ [^\s"']+ \w""")
_INSTRUCTIONS = re.compile(r"instructions?|preamble|persona", re.IGNORECASE)
# Any program has templates and instructions. They are prompts only where models are spoken of.
_OF_MODELS = re.compile(
    r"prompt|temperature|max_tokens|\bllm|openai|anthropic|you are\b|\brole\b|\bdiff\b",
    re.IGNORECASE,
)
_DECODE = re.compile(r"temperature|top_[pk]|max_(?:new_|output_|completion_)?tokens", re.IGNORECASE)
_DECODE_TABLE = re.compile(r"decod|sampl|generat|gen_|param|kwargs", re.IGNORECASE)


class Proposal(NamedTuple):
    """A file or a `FILE#KEY`."""

    name: str
    role: Role


def own_prompts(project: Project) -> list[Proposal]:
    """Those that the project does not cover yet. Decode parameters come only beside a prompt."""
    snapshot, is_excluded = project.snapshot, glob_pattern(project.settings.lock.exclude).match
    paths = project.settings.paths
    found = [
        proposal
        for path in islice(_files(snapshot, {paths.runs, paths.golden}), _MOST_FILES)
        if path not in project.inputs and path not in (SETTINGS_FILE, paths.lock)
        for proposal in _in_file(snapshot, path)
        if proposal.name not in project.inputs and not is_excluded(proposal.name)
    ]
    files = {SETTINGS_FILE, *(snapshot.file_of(proposal.name) for proposal in found)}
    ignored = set(History(project.root).ignored(files))
    if SETTINGS_FILE in ignored:  # The whole folder is, by some repository around it.
        ignored.clear()
    # A Python dict may be only partly literal, and a key may be one that no name can spell.
    found = [
        x for x in found if snapshot.content(x.name) and snapshot.file_of(x.name) not in ignored
    ]
    return found if any(proposal.role != "decode" for proposal in found) else []


def _files(snapshot: Snapshot, skipped: set[str]) -> Iterator[str]:
    """Nearest first. A virtual environment, a build tree and another project are passed over."""
    pending = deque(["."])
    while pending:
        folder = pending.popleft()
        files, folders = snapshot.listing(folder)
        if folder == "." or files.isdisjoint(["pyvenv.cfg", "CMakeCache.txt", SETTINGS_FILE]):
            yield from (join(folder, name) for name in sorted(files) if not name.startswith("."))
            names = (x for x in sorted(folders) if not _NOT_THE_HARNESS.fullmatch(x))
            pending += (p for x in names if x[0] != "." and (p := join(folder, x)) not in skipped)


def _in_file(snapshot: Snapshot, path: str) -> Iterator[Proposal]:
    stem, suffix = posixpath.splitext(posixpath.basename(path).lower())
    if suffix in _TEXT:
        is_named = _PROMPT.search(path) or (stem == "system" and suffix != ".md")
        if is_named and stem not in ("readme", "cmakelists", "requirements"):
            yield Proposal(path, _role(stem + ".template" * (suffix not in (".txt", ".md"))))
    elif suffix in _STRUCTURED and not stem.startswith("test_"):
        with suppress(BadPart, OSError, UnicodeDecodeError):
            is_small = (snapshot.root / path).stat().st_size <= _MOST_BYTES
            text = (snapshot.peek(path) or b"").decode() if is_small else ""
            if _OF_MODELS.search(f"{path} {text}"):
                yield from _values(path, text)


def _values(path: str, text: str) -> list[Proposal]:
    root = parse(path, text)
    if path.endswith(".py") and _computes_a_prompt(root, text):
        return [Proposal(path, "prompt")]
    keys = islice(_keys(root, (), bool(_PROMPT.search(path))), _MOST_VALUES)
    return [Proposal(f"{path}#{key}", role) for key, role in filter(None, keys)]


def _computes_a_prompt(module: Node, text: str) -> bool:
    """As `dedent("…")` or an f-string does. Only the whole file can stand for that."""
    names = module.read()
    for name, node in names.items() if isinstance(names, dict) else ():
        if _PROMPT.search(name) and _SENTENCE.search(text, node.start, node.end):
            try:
                node.read()
            except BadPart:
                return True
    return False


def _keys(node: Node, where: tuple[str, ...], among: bool) -> Iterator[tuple[str, Role] | None]:
    """None for each value that is passed over. `among` says that this is a place for prompts."""
    yield None
    try:
        value = node.read()
    except BadPart:
        return
    name, key = where[-1] if where else "", ".".join(where)
    if isinstance(value, str):
        is_named = any(x.search(name) for x in (_PROMPT, _SYSTEM, _TEMPLATE, _INSTRUCTIONS))
        is_prose = name.lower() in ("description", "name", "title", "help", "label", "__doc__")
        if key and len(value.split()) >= _FEWEST_WORDS and (is_named or among) and not is_prose:
            yield key, _role(name)
    elif isinstance(value, int | float) and _DECODE.fullmatch(name):
        yield (key, "decode") if value <= _HOTTEST or "temp" not in name.lower() else None
    elif isinstance(value, list) and key and _is_chat(value):
        yield key, "prompt"
    elif isinstance(value, dict) and _DECODE_TABLE.search(name) and any(map(_DECODE.match, value)):
        yield key, "decode"
    elif isinstance(value, dict | list) and len(where) < 8:
        is_data = isinstance(value, list) and len(value) > _LONGEST_LIST
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            if not is_data:
                yield from _keys(member, (*where, str(step)), among or bool(_PROMPT.search(name)))


def _is_chat(items: list[Node]) -> bool:
    with suppress(BadPart):
        messages = [item.read() for item in items]
        if all(isinstance(x, dict) and "role" in x and "content" in x for x in messages):
            return any(isinstance(x, dict) and x["content"].read() for x in messages)
    return False


def _role(name: str) -> Role:
    return "system" if _SYSTEM.search(name) else "template" if _TEMPLATE.search(name) else "prompt"
