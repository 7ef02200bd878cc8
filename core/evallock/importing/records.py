"""Reading JSON Lines, plain or gzipped, into typed records."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import fields

from evallock.errors import EvallockError, UsageError
from evallock.text import normalize

MAX_BYTES = 512 * 2**20

T = TypeVar("T", bound=msgspec.Struct)


def read_records(path: Path, kind: type[T]) -> Iterator[tuple[str, T]]:
    """Each record, after its place as `file:line`."""
    for number, line in enumerate(normalize(_content(path)).split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            yield f"{path}:{number}", msgspec.convert(json.loads(line.decode()), kind)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            keys = ", ".join(f"`{field.name}`" for field in fields(kind) if field.required)
            advice = f"Each line must be one JSON object in UTF-8, with {keys}."
            raise EvallockError(f"{path}:{number}: {error}. {advice}") from error


def case_id_of(task_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", task_id).lstrip(".")


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            content = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EvallockError(f"{path} is a damaged gzip file: {error}.") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise EvallockError(f"{path} holds more than {MAX_BYTES >> 20} MB. Split it.")
    return content
