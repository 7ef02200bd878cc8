"""The JSON files in the runs folder."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from evallock.errors import EvallockError
from evallock.host.storage import write_atomically
from evallock.text import normalize

T = TypeVar("T")

_ADVICE = {
    "format_version": "A later evallock wrote it: upgrade.",
    "verdict": 'A verdict is "pass" or "fail". Give the file of an error another suffix.',
}


class BrokenDocument(EvallockError):
    """A stored file cannot be used."""


def read_document(path: Path, shape: type[T]) -> T:
    try:
        # Unlike msgspec, json takes the NaN that other Python harnesses write.
        return msgspec.convert(json.loads(normalize(path.read_bytes())), shape)
    except OSError as error:
        raise BrokenDocument(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        advice = next(
            (words for key, words in _ADVICE.items() if f"at `$.{key}`" in str(error)),
            "Fix or remove the file.",
        )
        raise BrokenDocument(f"cannot use {path}: {error}. {advice}") from error


def write_document(path: Path, document: msgspec.Struct) -> None:
    try:
        # A byte that is not UTF-8 becomes one of JSON's own escapes, and is read back as it was.
        write_atomically(path, f"{to_json(document)}\n".encode(errors="backslashreplace"))
    except OSError as error:
        raise EvallockError(f"cannot write {path}: {error.strerror}.") from error


def to_json(document: object) -> str:
    return json.dumps(msgspec.to_builtins(document), indent=2, ensure_ascii=False)
