"""JSON Schemas of a case and of the settings, made from the types that read them.

`python -m evallock.project.json_schema FOLDER` writes them.
"""

import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from evallock.host.storage import write_atomically
from evallock.project.schema import Case, Settings

Schema = dict[str, Any]


@cache
def case_schema() -> Schema:
    return _schema(Case, {"patternProperties": {r"^(x-|\$)": {}}})


@cache
def settings_schema() -> Schema:
    return _schema(Settings, {})


def schema_files() -> dict[str, str]:
    schemas = {"case.schema.json": case_schema(), "settings.schema.json": settings_schema()}
    return {name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


def _schema(kind: type, other_keys: Schema) -> Schema:
    schema = msgspec.json.schema(kind)
    # The types let unknown keys through only so that a check can say where they are.
    for definition in schema["$defs"].values():
        if "properties" in definition:
            definition |= other_keys | {"additionalProperties": False}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    for name, text in schema_files().items():
        write_atomically(Path(sys.argv[1], name), text.encode())
