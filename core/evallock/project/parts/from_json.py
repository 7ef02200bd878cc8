"""A JSON file as nodes."""

import json

from evallock.project.document import json_fault
from evallock.project.parts.nodes import BadPart, Node
from evallock.project.positions import json_members


def parse(text: str) -> Node:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise BadPart(f"invalid JSON: {json_fault(error)}", error.pos) from error
    return _node(text, len(text) - len(text.lstrip()), len(text.rstrip()))


def _node(text: str, start: int, end: int) -> Node:
    def read() -> object:
        if text[start] not in "{[":
            return json.loads(text[start:end])
        members = {member.step: _node(text, *member.value) for member in json_members(text, start)}
        return members if text[start] == "{" else list(members.values())

    return Node(start, end, read)
