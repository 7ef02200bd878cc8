"""The passes and failures of a run, whether evallock or a team's own harness wrote it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from evallock.runs.documents import BrokenDocument, read_document
from evallock.verdicts import Verdict


class Score(NamedTuple):
    passed: bool
    # A foreign run may have none.
    label: Verdict | None = None

    @classmethod
    def of(cls, verdict: Verdict) -> "Score":
        return cls(verdict is Verdict.PASS, verdict)


# By case, then by the sample's file name without its suffix.
Scores = Mapping[str, Mapping[str, Score]]


class _AnySample(Struct):
    verdict: Literal["pass", "fail"]
    # Another harness may mean something else by this key.
    label: object = None


def read_scores(folder: Path) -> Scores:
    scores: dict[str, dict[str, Score]] = {}
    for path in sample_files(folder):
        sample = read_document(path, _AnySample)
        label = next((verdict for verdict in Verdict if verdict == sample.label), None)
        scores.setdefault(path.parent.name, {})[path.stem] = Score(sample.verdict == "pass", label)
    return scores


def holds_samples(folder: Path) -> bool:
    """Whether a folder is a run. Any other folder may have JSON files two levels down, too."""
    for path in sample_files(folder):
        with suppress(BrokenDocument):
            read_document(path, _AnySample)
            return True
    return False


def sample_files(folder: Path, suffix: str = ".json") -> Iterator[Path]:
    """By case, then with 2 before 10. Hidden files are the litter of editors and archivers."""
    paths = sorted(
        folder.glob(f"*/*{suffix}"), key=lambda path: (path.parent.name, len(path.name), path.name)
    )
    return (path for path in paths if "." not in (path.name[0], path.parent.name[0]))
