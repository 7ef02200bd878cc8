"""Reading JSON whose shape agents and compatible servers bend. What is not there is empty."""

import json
from typing import Any

Json = dict[str, Any]


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any, *keys: str) -> list[Json]:
    found = at(value, *keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def string(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def count(value: Any, *keys: str) -> int | None:
    found = at(value, *keys)
    return found if isinstance(found, int) else None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
