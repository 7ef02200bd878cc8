"""The mark on a task that nobody has read yet. It names the text, so any edit lifts it."""

from evallock.project.positions import json_members
from evallock.project.schema import Case
from evallock.project.snapshot import Snapshot
from evallock.text import encode, sha256


def mark_of(task: str) -> str:
    """A formatter that only moves white space is no reader."""
    return sha256(encode(" ".join(task.split())))[:16]


def is_raw(snapshot: Snapshot, case: Case) -> bool:
    return case.raw_task is not None and case.raw_task == mark_of(snapshot.text(case.prompt))


def without_mark(case_json: str) -> str:
    """The text of a case whose task is accepted as it is. The rest keeps its layout."""
    members = list(json_members(case_json, case_json.index("{")))
    for index, member in enumerate(members):
        if member.step == "raw_task":
            if index:
                return case_json[: members[index - 1].value[1]] + case_json[member.value[1] :]
            return case_json[: member.key[0]] + case_json[members[1].key[0] :]
    return case_json
