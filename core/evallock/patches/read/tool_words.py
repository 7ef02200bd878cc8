"""What harnesses call their editing tools and those tools' arguments, as `key` spells it."""

import re
from collections.abc import Collection

from evallock.text.patterns import lazy_pattern

NAME = ("name", "toolname", "tool", "function", "recipientname", "action", "operation", "type")
ARGUMENTS = ("arguments", "parameters", "input", "args", "toolinput", "params", "actioninput")
PATH = ("path", "filepath", "filename", "file", "targetfile", "relativepath", "absolutepath")
OLD = (
    *("oldstr", "oldstring", "oldtext", "old", "oldcode", "oldcontent", "search", "find"),
    *("searchtext", "original", "originalcode", "targetcontent", "before"),
)
NEW = (
    *("newstr", "newstring", "newtext", "new", "newcode", "newcontent", "replace", "replacement"),
    *("replacetext", "replacewith", "updated", "modified", "replacementcontent", "after"),
)
CONTENT = (
    *("content", "contents", "filetext", "filecontent", "inserttext", "text", "code"),
    *("codecontent", "codeedit", "fixedcode", "body"),
)
PATCH = ("diff", "patch", "udiff", "unifieddiff", "patchtext", "modelpatch")
COMMAND = ("command", "cmd", "commands", "script")
MOVED_FROM = ("frompath", "oldpath", "sourcepath")
MOVED_TO = ("topath", "newpath", "destination", "destinationpath")
EVERY_PLACE = ("replaceall", "allowmultiple", "global")
# These narrow or change what an edit means, in ways that differ between harnesses.
MODIFIERS = (
    *("useregex", "regex", "isregex", "ignorecase", "startline", "endline", "line", "linenumber"),
    *("start", "end", "lines", "linerange", "position", "insertafter", "insertbefore", "anchor"),
)
FILE_TEXT = (*OLD, *NEW, *CONTENT)

SHELLS = ("bash", "shell", "executebash", "executecommand", "terminal", "executeipython")
EDITS = lazy_pattern(
    r"write|edit|replace|patch|diff|insert|append|prepend|create|delete|remove|rename|move|modif"
    r"|update|save|change|undo"
)
LOOKS = lazy_pattern(r"read|view|list|search(?!.*replace)|grep|glob|find(?!.*replace)|open|ls$|get")
NOTES = lazy_pattern(r"think|todo|plan|memory")
WRITES = lazy_pattern(r"write|create|save|filenew|newfile|addfile")


def key(name: str) -> str:
    """`old_str`, `oldStr` and `OldStr` are one key, and a tool's prefix is dropped."""
    return re.sub(r"[-_ ]", "", name.rpartition(".")[2].lower())


def describes_a_call(name: str, keys: Collection[str]) -> bool:
    """Whether an XML element with these children is a call, and not a wrapper around a reply."""
    if name in SHELLS or (EDITS.search(name) and "args" in keys):
        return True
    has_path = any(each in PATH and each != "file" for each in keys)
    has_old = any(each in OLD for each in keys) and any(each in NEW for each in keys)
    return has_path or has_old or ("file" in keys and bool(EDITS.search(name)))
