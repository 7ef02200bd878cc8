"""An agent's steps as a person reads them: each command with what came of it."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evallock.models.steps import Call, Step, Turn
from evallock.reports.html.terminal_codes import without_codes

_FRAMED_STATUS = re.compile(
    r"(?:(?:Chunk ID|Wall time):.*\n|<exception>.*\n)*"
    r"(?:<returncode>|Exit code:? |Process exited with code )(-?\d+)"
)
_TOOL_ERROR = re.compile(r"<tool_use_error>|apply_patch verification failed")
# opencode tells the model no exit status, so there the output is all that there is to go by.
_ERROR_LINE = re.compile(
    r"^(?:\S+: (?:fatal )?error: |g?make\S*: \*\*\* |CMake Error|\S*sh: .*not found$"
    r"|.*: Assertion .* failed\.$|==\d+==ERROR: |\S+: runtime error: |The following tests FAILED)",
    re.MULTILINE,
)


class Told(NamedTuple):
    heading: str
    text: str
    # How it went wrong, if it did.
    trouble: str = ""


def told_steps(steps: Sequence[Step]) -> Iterator[Told]:
    """A tool's result is stored with the next request, and is shown with its call."""
    sent = steps[0].sent if steps else ()
    yield Told("What the model was told", _labelled([(turn.role, turn.text) for turn in sent]))
    for number, step in enumerate(steps, 1):
        gist = step.refusal or "; ".join(map(_gist, step.calls)) or step.said
        answers = steps[number].sent if number < len(steps) else ()
        failures = (_failure(turn.text) for turn in answers)
        trouble = "refused" if step.refusal else next(filter(None, failures), "")
        yield Told(
            f"{number}. {without_codes(gist)}", _step_text(step, answers) or "(empty)", trouble
        )


def _failure(result: str) -> str:
    """The agent's own frame around an output comes first, since an output can say anything."""
    fields = _fields(result)
    fields |= _fields(fields.get("metadata", ""))
    status = next((fields[key] for key in ("returncode", "exit_code") if key in fields), None)
    if status is None and (framed := _FRAMED_STATUS.match(result)):
        status = framed[1]
    if status is not None:
        return "" if status == "0" else f"failed: exit {status[:12]}"
    if _TOOL_ERROR.match(result):
        return "failed"
    return "printed an error" if _ERROR_LINE.search(without_codes(result)) else ""


def _step_text(step: Step, answers: Sequence[Turn]) -> str:
    return _labelled(
        [
            ("removed from the request", ", ".join(step.removed)),
            ("refused", step.refusal or ""),
            ("model", step.said),
            *((f"model calls {x.name}", _plain(x.arguments) or "(nothing)") for x in step.calls),
            *((x.role, _plain(x.text) if x.role == "tool" else x.text) for x in answers),
        ]
    )


def _labelled(parts: Sequence[tuple[str, str]]) -> str:
    return "\n\n".join(f"[{who}]\n{without_codes(text).rstrip()}" for who, text in parts if text)


def _gist(call: Call) -> str:
    first = next(iter(_fields(call.arguments).values()), call.arguments)
    return f"{call.name} {first}"


def _plain(text: str) -> str:
    """JSON would put a whole file or log on one line."""
    lines = (
        f"{key}:\n{value.rstrip()}" if "\n" in value else f"{key}: {value}"
        for key, value in _fields(text).items()
    )
    return "\n".join(lines) or text


def _fields(text: str) -> dict[str, str]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(value, dict):
        return {}
    return {
        key: field if isinstance(field, str) else json.dumps(field, ensure_ascii=False)
        for key, field in value.items()
    }
