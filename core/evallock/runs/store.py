"""One run on disk. Each step of a sample is a file, so a kill at any moment loses nothing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from evallock.errors import EvallockError, UsageError
from evallock.project.schema import ID_PATTERN
from evallock.runs.differences import differences
from evallock.runs.documents import read_document, write_document
from evallock.runs.records import Answer, Drift, Fault, Inputs, RunInfo, Sample, Status
from evallock.runs.scores import Scores, read_scores, sample_files

INFO_FILE = "run.json"
STATUS_FILE = "run.status"
_LONGEST_ID = 200


class Slot(NamedTuple):
    """The place of one sample."""

    run: Path
    case: str
    repeat: int

    def sample(self) -> Sample | None:
        path = self._path(".json")
        return read_document(path, Sample) if path.exists() else None

    def waiting_answer(self) -> Answer | None:
        path = self._path(".reply")
        return read_document(path, Answer) if path.exists() else None

    @property
    def graded(self) -> bool:
        return self._path(".json").exists()

    @property
    def paid_for(self) -> bool:
        return self.graded or self._path(".reply").exists()

    @property
    def has_fault(self) -> bool:
        return self._path(".error").exists()

    def save_answer(self, answer: Answer) -> None:
        write_document(self._path(".reply"), answer)

    def save_sample(self, sample: Sample) -> None:
        write_document(self._path(".json"), sample)
        self._path(".reply").unlink(missing_ok=True)
        self._path(".error").unlink(missing_ok=True)

    def save_fault(self, fault: Fault) -> None:
        write_document(self._path(".error"), fault)

    def _path(self, suffix: str) -> Path:
        return self.run / self.case / f"{self.repeat}{suffix}"


class Run(NamedTuple):
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    def info(self) -> RunInfo | None:
        """None for a foreign run, whose harness may keep a run.json of its own."""
        path = self.folder / INFO_FILE
        if not path.is_file() or b'"format_version"' not in path.read_bytes():
            return None
        return read_document(path, RunInfo)

    def status(self) -> Status | None:
        path = self.folder / STATUS_FILE
        if not path.is_file() or b'"format_version"' not in path.read_bytes():
            return None
        return read_document(path, Status)

    def drift(self) -> Drift:
        return status.drift if (status := self.status()) else Drift()

    def set_status(self, status: Status) -> None:
        """Drift stays on record for as long as the run has samples from that time."""
        if (earlier := self.status()) and self.paid_for():
            status = structs.replace(status, drift=earlier.drift | status.drift)
        write_document(self.folder / STATUS_FILE, status)

    def missing(self) -> Counter[str]:
        """How many samples each case still lacks. An error in place of one is not counted."""
        if status := self.status():
            planned = Counter(status.planned)
        elif (info := self.info()) and not info.regraded_from:
            most = max(self._count(".json", ".error", ".reply").values(), default=1)
            planned = Counter(dict.fromkeys(info.inputs.cases, most))
        else:
            return Counter()
        return planned - self._count(".json", ".error")

    def was_cut_short(self, set_aside: Collection[str]) -> bool:
        """Whether it stopped before its end, or errors took every sample of a case."""
        status = self.status()
        gaps = {*self.missing(), *self.cases_lost_to_errors()}.difference(set_aside)
        return bool(gaps or (status and status.decided is False))

    def scores(self) -> Scores:
        return read_scores(self.folder)

    def samples(self) -> Iterator[Sample]:
        """Only a run that has `info` or `status` has these."""
        return (read_document(path, Sample) for path in sample_files(self.folder))

    def answers(self) -> Iterator[Answer]:
        """Every stored reply, graded or not."""
        yield from (sample.answer for sample in self.samples())
        for path in sample_files(self.folder, ".reply"):
            if not path.with_suffix(".json").exists():
                yield read_document(path, Answer)

    def paid_for(self) -> Counter[str]:
        """How many replies each case has, graded or not."""
        return self._count(".json", ".reply")

    def _count(self, *suffixes: str) -> Counter[str]:
        files = (path for suffix in suffixes for path in sample_files(self.folder, suffix))
        return Counter(case for case, _ in {(path.parent.name, path.stem) for path in files})

    def faults(self) -> dict[str, Fault]:
        """By `<case>/<k>`."""
        return {
            f"{path.parent.name}/{path.stem}": read_document(path, Fault)
            for path in sample_files(self.folder, ".error")
        }

    def fault_count(self) -> int:
        """Works on a foreign run too, whatever its error files hold."""
        return sum(1 for _ in sample_files(self.folder, ".error"))

    def cases_lost_to_errors(self) -> list[str]:
        return sorted(self._count(".error").keys() - self._count(".json").keys())

    def begin(self, inputs: Inputs, regraded_from: str | None = None) -> None:
        """Create the run, or make sure that the samples it has came from these same inputs."""
        if not self.resumes(inputs, regraded_from):
            info = RunInfo(started=now(), inputs=inputs, regraded_from=regraded_from)
            write_document(self.folder / INFO_FILE, info)

    def resumes(self, inputs: Inputs, regraded_from: str | None = None) -> bool:
        """Whether the run has samples already. Raises if they came from other inputs."""
        if not any(any(sample_files(self.folder, suffix)) for suffix in (".json", ".reply")):
            return False
        info = self.info()
        if info is None or info.regraded_from != regraded_from:
            raise EvallockError(f"{self.folder} holds another run. Choose another --id.")
        # The environment gives an address that is not locked, and a restarted server may move.
        here = structs.replace(info.inputs, endpoint=inputs.endpoint)
        if changed := differences(here, inputs).everything:
            raise EvallockError(
                f"cannot resume {self.id}, because its inputs changed: {'; '.join(changed)}. "
                "Undo that, or choose another --id."
            )
        return True


def checked_run_id(name: str) -> str:
    if not re.fullmatch(ID_PATTERN, name) or len(name) > _LONGEST_ID:
        raise UsageError(
            f"`{name}` cannot name a run. Use up to {_LONGEST_ID} letters, digits, `.`, `_` and "
            "`-`, and do not start with a dot."
        )
    return name


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
