"""Reading a file of records into typed ones: JSON or Parquet, plain or gzipped."""

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import fields

from evallock.errors import EvallockError, UsageError
from evallock.text import normalize

MAX_BYTES = 512 * 2**20

T = TypeVar("T", bound=msgspec.Struct)


class Record(NamedTuple):
    # `file:line`, or the file and the record's number where records do not go by lines.
    place: str
    keys: dict[str, Any]

    def read_as(self, kind: type[T]) -> T:
        try:
            return msgspec.convert(self.keys, kind, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            keys = ", ".join(f"`{field.encode_name}`" for field in fields(kind) if field.required)
            raise EvallockError(f"{self.place}: {error}. Each record needs {keys}.") from error


def read_records(path: Path) -> list[Record]:
    """Parquet, JSON Lines, or one JSON value that holds the records in a list or by their ids."""
    content = _content(path)
    if content.startswith(b"PAR1"):
        return [Record(*each) for each in _inside(_parquet_rows(path, content), str(path))]
    content = normalize(content)
    if content.startswith(b"version https://git-lfs."):
        raise EvallockError(f"{path} is only a pointer of Git LFS. Run `git lfs pull` there.")
    if re.match(rb"\s*(?:\[|\{\s*\n)", content):
        values = _inside(_parsed(str(path), content), str(path))
    else:
        lines = ((f"{path}:{n}", line) for n, line in enumerate(content.split(b"\n"), 1))
        values = [(place, _parsed(place, line)) for place, line in lines if line.strip()]
        values = _inside(values[0][1], values[0][0]) if len(values) == 1 else values
    for place, value in values:
        if not isinstance(value, dict):
            raise EvallockError(f"{place}: each record must be a JSON object.")
    return [Record(*each) for each in values]


def case_id_of(task_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", task_id).lstrip(".")


def whole_characters(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()


def _parsed(place: str, text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        advice = "The file must be in UTF-8, with one JSON object a line or one list of them."
        raise EvallockError(f"{place}: {error}. {advice}") from error


def _parquet_rows(path: Path, content: bytes) -> list[dict[str, Any]]:
    try:
        from pyarrow import ArrowException, BufferReader, parquet
    except ImportError as error:
        advice = "Run `pip install 'evallock[parquet]'`."
        raise EvallockError(f"{path} is a Parquet file, which takes pyarrow. {advice}") from error
    rows, size = [], 0
    try:
        for batch in parquet.ParquetFile(BufferReader(content)).iter_batches(batch_size=16):
            if (size := size + batch.nbytes) > MAX_BYTES:
                raise EvallockError(f"{path} holds more than {MAX_BYTES >> 20} MB. Split it.")
            rows += batch.to_pylist(maps_as_pydicts="lossy")
    except (ArrowException, OSError, ValueError) as error:
        raise EvallockError(f"{path} is a damaged Parquet file: {error}") from error
    return [_without_nulls(row) for row in rows]


def _without_nulls(row: dict[str, Any]) -> dict[str, Any]:
    """A table gives each row every key that any row has, as null where it had none."""
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in row.items()
        # A null patch is a prediction that the model left empty.
        if value is not None or key in ("model_patch", "fix_patch", "completion")
    }


def _inside(value: Any, place: str) -> list[tuple[str, Any]]:
    if isinstance(value, dict) and all(isinstance(each, dict) for each in value.values()):
        value = [{"instance_id": key} | each for key, each in value.items()]
    if not isinstance(value, list):
        return [(place, value)]
    return [(f"{place}, record {number}", each) for number, each in enumerate(value, 1)]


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
