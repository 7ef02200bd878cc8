"""Reading a JSON or TOML file into a typed value, with each problem as a positioned finding."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from evallock.project.findings import Finding, Severity, Span
from evallock.project.positions import KeyPath, json_span, repeated_json_keys, toml_span
from evallock.project.snapshot import Snapshot, Unreadable

T = TypeVar("T", bound=msgspec.Struct)


def near_miss(word: str, choices: Iterable[str], likeness: float = 0.75) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), list(choices), n=1, cutoff=likeness)), None)


def json_fault(error: json.JSONDecodeError) -> str:
    """Python's own words do not name the commonest slips."""
    before, here = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if not before and not here:
        return "the file is empty"
    if error.msg.startswith(("Expecting", "Extra data")):
        if here.startswith(("//", "/*", "#")):
            return "it cannot have comments"
        if before.endswith(",") and here.startswith(("}", "]")):
            return "the last item before this bracket has a comma after it"
    return error.msg


class Document:
    def __init__(self, snapshot: Snapshot, path: str, code: str) -> None:
        self.path = path
        self.problems: list[Finding] = []
        self._code = code
        self._repeats_a_key = False
        self.text: str | None = None
        try:
            content = snapshot.read(path)
            self.text = None if content is None else content.decode()
        except Unreadable as error:
            self.report_at(1, 1, f"the file {error.why}")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            self.report_at(line, 1, "the file is not UTF-8", "Save it as UTF-8.")

    def parse_json(self) -> Any:
        """The value, or None if the file is absent or broken."""
        if self.text is None:
            return None
        try:
            return json.loads(self.text, object_pairs_hook=self._object)
        except json.JSONDecodeError as error:
            self.report_at(error.lineno, error.colno, f"invalid JSON: {json_fault(error)}")
        except (RecursionError, ValueError):
            self.report_at(1, 1, "invalid JSON: it is nested too deeply, or a number is too long")
        return None

    def report_repeated_keys(self, severity: Severity) -> None:
        """Call after `parse_json`, which keeps only the last value of each."""
        for where in repeated_json_keys(self.text or "") if self._repeats_a_key else ():
            message = f"the key `{where[-1]}` is given twice"
            self.report(where, message, "Keep one of them.", key=True, severity=severity)

    def parse_toml(self) -> dict[str, Any] | None:
        if self.text is None:
            return None
        import tomllib

        try:
            return tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            what, _, place = str(error).partition(" (at ")
            last_line = self.text.rstrip("\n").count("\n") + 1
            line, column = map(int, re.findall(r"\d+", place) or (last_line, 1))
            self.report_at(line, column, f"invalid TOML: {what}")
        return None

    def convert(self, value: Any, kind: type[T], at: KeyPath = ()) -> T | None:
        """`at` is the place of the value in the document."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            self._report_invalid(value, str(error), at)
        except UnicodeEncodeError:
            self.report((), "a string holds half of a surrogate pair", "Mend its `\\u` escape.")
        return None

    def report(
        self,
        where: KeyPath,
        message: str,
        advice: str = "",
        *,
        key: bool = False,
        severity: Severity = "error",
    ) -> None:
        if self.path.endswith(".toml"):
            span = toml_span(self.text or "", where)
        else:
            span = json_span(self.text or "", where, key=key)
        self._add(span, message, advice, severity)

    def report_at(self, line: int, column: int, message: str, advice: str = "") -> None:
        self._add(Span(line, column, line, column + 1), message, advice, "error")

    def report_misspelt(self, where: KeyPath, meant: str) -> None:
        self.report(where, f"unknown key `{where[-1]}`", f"Did you mean `{meant}`?", key=True)

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        self._repeats_a_key |= len(members) < len(pairs)
        return members

    def _add(self, span: Span, message: str, advice: str, severity: Severity) -> None:
        self.problems.append(
            Finding(
                code=self._code,
                severity=severity,
                path=self.path,
                line=span.line,
                span=span,
                message=message,
                advice=advice,
            )
        )

    def _report_invalid(self, value: Any, error: str, at: KeyPath) -> None:
        what, _, place = error.partition(" - at `$")
        steps = re.findall(r"\.(\w+)|\[(\d+)\]", place)
        where: KeyPath = tuple(name or int(index) for name, index in steps)
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", what):
            for step in where:
                value = value[step]
            if typo := near_miss(missing[1], value):
                self.report_misspelt((*at, *where, typo), missing[1])
            else:
                self.report((*at, *where), f"the key `{missing[1]}` is missing", "Add it.")
            return
        where = (*at, *where)
        name = ".".join(step for step in where if isinstance(step, str))
        what = what[0].lower() + what[1:].replace("enum value", "value")
        if name == "id" and "matching regex" in what:
            what = "not a valid id"
        advice = _ADVICE.get(re.sub(r"^models\..*\.", "model.", name), "")
        self.report(where, f"`{name}`: {what}" if name else what, advice)


_SANITIZERS = "Choose from address, undefined, leak, thread, memory and valgrind."
_ADVICE = {
    "id": "Use letters, digits, `.`, `_` and `-`, and do not start with a dot.",
    "canaries.expect": "Choose from PASS, OVERFIT, FAIL_BOTH, FAIL_VISIBLE, BAD_PATCH, TAMPERED.",
    "model.provider": "Choose from openai, anthropic, command and agent.",
    "model.agent": "Choose from claude-code, codex, mini-swe-agent and opencode, or set `command`.",
    "model.api": "Choose from openai and anthropic.",
    "sanitizers": _SANITIZERS,
    "toolchain.sanitizers": _SANITIZERS,
}


def unknown_keys(
    value: dict[str, Any], typed: msgspec.Struct, where: KeyPath = ()
) -> Iterator[tuple[KeyPath, tuple[str, ...]]]:
    """Each key that conversion dropped, with the unused keys that are valid in its place."""
    fields = typed.__struct_fields__
    for key, member in value.items():
        if key not in fields:
            yield (*where, key), tuple(field for field in fields if field not in value)
        elif isinstance(member, dict) and isinstance(getattr(typed, key), msgspec.Struct):
            yield from unknown_keys(member, getattr(typed, key), (*where, key))
        elif isinstance(member, dict) and isinstance(getattr(typed, key), dict):
            for name, item in getattr(typed, key).items():
                if isinstance(item, msgspec.Struct):
                    yield from unknown_keys(member[name], item, (*where, key, name))
        elif isinstance(member, list) and member and isinstance(member[0], dict):
            for index, item in enumerate(getattr(typed, key)):
                yield from unknown_keys(member[index], item, (*where, key, index))
