"""What a re-lock would accept that a stored replay or blame has measured as harmful."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from textwrap import shorten

from evallock.editing.guilt import Accused, guilty_groups, measure_words, sentences_of
from evallock.editing.sentence_edits import words
from evallock.experiments.results import Blame, Result, results_in
from evallock.experiments.sampling.sentences import split_sentences
from evallock.lock.changes import changes_of, locked_hashes
from evallock.lock.history import History
from evallock.lock.naming import named_inputs
from evallock.project import Project
from evallock.project.findings import has_errors
from evallock.runs.folder import RunsFolder
from evallock.runs.wording import assignment
from evallock.text import decode, some_of

_QUOTED_CHARACTERS = 80


def harm_accepted(project: Project, only: Collection[str] | None, start: Path) -> list[str]:
    """A sentence for each finding of harm. `only` and `start` are those of the re-lock."""
    if project.lock is None or has_errors(project.problems):
        return []
    history = History(project.root)
    files, settings = changes_of(project, history)
    names = {change.path for change in files} | {change.name for change in settings}
    if only is not None:
        names &= named_inputs(project, files, settings, only, start)
    change = _PendingChange(project, history, names)
    found: dict[str, str] = {}
    for result in results_in(RunsFolder.of(project)) if names else ():
        found |= _harm_in(result, change)
    return list(found.values())


class _PendingChange:
    """Sentences are known by their words, so an edit elsewhere does not hide a harmful one."""

    def __init__(self, project: Project, history: History, names: set[str]) -> None:
        self._project, self._history, self._names = project, history, names

    def brings_in(self, group: list[Accused]) -> bool:
        accepted = [each for each in group if _input_of(each) in self._names]
        is_new = not all(self._stands(each, locked=True) for each in accepted)
        return is_new and all(self._stands(each, locked=False) for each in group)

    def is_as_measured(self, result: Result) -> bool:
        """For what has no words of its own, such as a change of spacing."""
        digests = result.experiment.measured.items()
        is_same = all(self._project.snapshot.digest(name) == x for name, x in digests)
        return is_same and not self._names.isdisjoint(result.experiment.measured)

    def _stands(self, accused: Accused, *, locked: bool) -> bool:
        (edit, splice), project = accused, self._project
        if edit.parameter is not None:
            values = project.lock.decode if locked and project.lock else project.settings.decode
            return assignment(values or {}, edit.parameter) == edit.hunk.new
        text = project.snapshot.peek(edit.path)
        if locked:
            digest = locked_hashes(project, self._history).get(edit.path)
            if not digest or (text := self._history.content(edit.path, digest)) is None:
                return False
        present = _sentences(text or b"")
        return (
            words(splice.now) in present if words(splice.now) else words(splice.was) not in present
        )


def _harm_in(result: Result, change: _PendingChange) -> dict[str, str]:
    """By subject, so that the latest result of each speaks."""
    source = f"({result.experiment.id})"
    if isinstance(result, Blame) and result.culprits:
        return {
            (subject := _quoted(group)): f"{subject} hurt {some_of(cases) or 'the score'} {source}."
            for cases, group in guilty_groups(result)
            if change.brings_in(group)
        }
    paired = result.prompt if isinstance(result, Blame) else result
    group = [each for edit in result.experiment.edits for each in sentences_of(edit)]
    if paired and paired.alarming and (change.brings_in(group) or change.is_as_measured(result)):
        subject = f"The change to {some_of(sorted(set(map(_input_of, group))))}"
        return {subject: f"{subject} scored {measure_words(result)} {source}."}
    return {}


def _quoted(group: list[Accused]) -> str:
    edit, splice = group[0]
    text = shorten(splice.now.strip() or splice.was, _QUOTED_CHARACTERS, placeholder="…")
    more = f" and {len(group) - 1} more" if group[1:] else ""
    return f'In {edit.path}, {"" if splice.now.strip() else "removing "}"{text}"{more}'


def _input_of(accused: Accused) -> str:
    parameter = accused.edit.parameter
    return accused.edit.path if parameter is None else f"decode.{parameter}"


@lru_cache(maxsize=8)
def _sentences(text: bytes) -> frozenset[str]:
    return frozenset(map(words, split_sentences(decode(text))))
