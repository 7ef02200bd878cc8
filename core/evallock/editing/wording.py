"""The core words its messages for a terminal. An editor has no flags, and must quote no oracle."""

import re

from evallock.errors import UsageError
from evallock.project import BrokenProject
from evallock.text import printable

_FLAG = r"(?<= )--[a-z][a-z-]*"
_ALTERNATIVE_WITH_FLAG = re.compile(rf", or [^.,`]*{_FLAG}[^.,]*")
_CODE_OR_CLAUSE_WITH_FLAG = re.compile(rf"`[^`]*`|({_FLAG}.*?)(?=[.,](?:\s|$)|$)")
_PLAIN_FIRST_WORD = re.compile(r"(?!evallock)[a-z]+(?= )")
_ACTIONS = {
    "audit": "Audit",
    "baseline": "Set the Baseline",
    "blame": "Blame",
    "init": "Start a Project",
    "lock": "Re-lock",
    "replay": "Replay",
    "run": "Run the Model",
    "strengthen": "Strengthen",
}
_COMMAND = re.compile(rf"(?:([Rr])un )?`evallock ({'|'.join(_ACTIONS)})(?: [\w.][\w.-]*)?`")
_ACCEPT_TASK = re.compile(r"run `evallock audit --accept-task [^`]*`")
_LEAD_IN = re.compile(r"(?:,? such as|,? for example)?:$")


def advice_for_editor(advice: str) -> str:
    """Each command that a finding's advice names is a quick fix of that finding."""
    advice = _ACCEPT_TASK.sub("accept it with the quick fix", advice)
    return _COMMAND.sub(lambda found: _in_place_of(found, "the quick fix "), advice)


def for_editor(message: str) -> str:
    """Advice to use a flag goes if there is other advice, and else says where the flag is."""
    message = _COMMAND.sub(lambda found: _in_place_of(found, "the command "), message)
    message = _ALTERNATIVE_WITH_FLAG.sub("", message)
    message = _CODE_OR_CLAUSE_WITH_FLAG.sub(
        lambda found: f"{found[0]} (on the command line)" if found[1] else found[0], message
    )
    is_sentence = _PLAIN_FIRST_WORD.match(message)
    return printable(message[0].upper() + message[1:] if is_sentence else message)


def error_for_editor(error: Exception, action: str = "") -> str:
    """`action` is one that shows the lines which are left out."""
    first, _, rest = str(error).partition("\n")
    # In other errors, the lines that follow may be a compiler's or a test's output.
    if not rest.strip() or isinstance(error, BrokenProject | UsageError):
        return for_editor(str(error))
    first = for_editor(_LEAD_IN.sub(".", first))
    return f'{first} The action "{action}" shows more.' if action else first


def _in_place_of(command: re.Match[str], kind: str) -> str:
    verb = {"R": f"Use {kind}", "r": f"use {kind}", None: ""}[command[1]]
    return f'{verb}"{_ACTIONS[command[2]]}"'
