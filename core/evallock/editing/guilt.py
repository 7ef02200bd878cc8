"""The sentences that stored blames have named, wherever they stand now.

Each is known by its words, as a change from the baseline's text. So its mark follows it through
other edits and through a re-lock, and goes with the sentence or with the baseline.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from textwrap import shorten
from typing import NamedTuple

from evallock.comparison.words import effect_words, shift_words
from evallock.editing.restoring import QuickFix
from evallock.editing.sentence_edits import (
    PlacedSentence,
    parameter_undoing,
    placed_sentences,
    sentence_undoing,
    span_in_file,
    words,
)
from evallock.errors import EvallockError
from evallock.experiments.results import Blame, Culprit, Result
from evallock.experiments.sampling.sentences import Splice, changed_sentences, words_of
from evallock.lock.changes import locked_hashes
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding, Span
from evallock.project.positions import toml_span
from evallock.runs.folder import RunsFolder
from evallock.runs.wording import PromptEdit, assignment
from evallock.text import decode, plural, printable, some_of, split_lines

_QUOTED_CHARACTERS = 40


class Accused(NamedTuple):
    """One changed sentence of an edit, as it was measured."""

    edit: PromptEdit
    splice: Splice


class Guilt(NamedTuple):
    blame: str
    accused: Accused
    # None for a decode parameter.
    placed: PlacedSentence | None
    finding: Finding
    # A few words for a lens.
    summary: str

    def undoing(self, project: Project, history: History) -> Iterator[QuickFix]:
        edit, splice = self.accused
        if self.placed is None:
            title, undone = (
                f"Undo the change to `{edit.parameter}`",
                parameter_undoing(project, edit),
            )
        else:
            quoted = shorten(splice.now.strip() or splice.was, _QUOTED_CHARACTERS, placeholder="…")
            title = f'Undo only "{quoted}"' if words(splice.now) else f'Put back "{quoted}"'
            undone = sentence_undoing(project, history, edit.path, self.placed, splice)
        if undone is not None:
            yield QuickFix(printable(title), {self.finding.path: undone})


class Blames:
    def __init__(self, results: Sequence[Result]) -> None:
        blames = [result for result in reversed(results) if isinstance(result, Blame)]
        self._groups = [(blame, *group) for blame in blames for group in guilty_groups(blame)]
        self._old_texts: dict[tuple[str, str], str | None] = {}

    def marks(self, project: Project, history: History, path: str | None = None) -> list[Guilt]:
        """In one file, or in all. Where several blames name a sentence, the latest speaks."""
        baseline = project.lock and project.lock.baseline_run_id
        marks: dict[tuple[str, Span | None], Guilt] = {}
        for blame, cases, group in self._groups:
            files = {project.snapshot.file_of(each.edit.path) for each in group}
            if blame.baseline != str(baseline) or path not in (None, *files):
                continue
            places = [self._places(project, history, blame, each) for each in group]
            # Sentences that hurt only together are harmless once one of them is gone.
            for accused, found in zip(group, places, strict=True) if all(places) else ():
                for placed in found:
                    mark = _mark(project, blame, cases, len(group), accused, placed)
                    marks.setdefault((mark.finding.path, mark.finding.span), mark)
        return [mark for mark in marks.values() if path in (None, mark.finding.path)]

    def _places(
        self, project: Project, history: History, blame: Blame, accused: Accused
    ) -> Sequence[PlacedSentence | None]:
        edit, splice = accused
        if edit.parameter is not None:
            return [None] * (assignment(project.settings.decode, edit.parameter) == edit.hunk.new)
        key = blame.experiment.id, edit.path
        if key not in self._old_texts:
            texts = _earlier_texts(project, history, blame, edit.path)
            self._old_texts[key] = next((text for text in texts if _fits(edit, text)), None)
        old, now = self._old_texts[key], project.snapshot.peek(edit.path)
        if old is None or now is None:
            return []
        return [x for x in placed_sentences(old, decode(now)) if _is_same(x.splice, splice)]


def guilty_groups(blame: Blame) -> Iterator[tuple[tuple[str, ...], list[Accused]]]:
    """Each set of sentences that hurt, with the cases that it hurt."""

    def group_of(culprit: Culprit) -> object:
        return {culprit.edit, *culprit.together_with} if culprit.group is None else culprit.group

    for _, members in groupby(blame.culprits, group_of):
        culprits = list(members)
        yield culprits[0].cases, [x for each in culprits for x in _named_by(blame, each)]


def sentences_of(edit: PromptEdit) -> list[Accused]:
    return [Accused(edit, sentence.words) for sentence in changed_sentences([edit])]


def measure_words(result: Result) -> str:
    paired = result.prompt if isinstance(result, Blame) else result
    if paired is None:
        return ""
    return ", ".join([effect_words(paired), *map(shift_words, paired.shifts[:1])])


def _named_by(blame: Blame, culprit: Culprit) -> list[Accused]:
    edit = blame.experiment.edits[culprit.edit]
    named = culprit.was, culprit.text
    own = [x for x in changed_sentences([edit]) if words_of(edit.hunk, [x]) == named]
    return [Accused(edit, own[0].words)] if own else sentences_of(edit)


def _earlier_texts(project: Project, history: History, blame: Blame, name: str) -> Iterator[str]:
    """A result outlives its runs, and a foreign baseline has no prompt of its own."""
    for run in map(RunsFolder.of(project).run, (blame.experiment.run_a, blame.baseline)):
        with suppress(EvallockError, OSError):
            if (info := run.info()) and name in info.inputs.wording.texts:
                yield info.inputs.wording.texts[name]
    digest = locked_hashes(project, history).get(name)
    if digest and (locked := history.content(name, digest)) is not None:
        yield decode(locked)


def _fits(edit: PromptEdit, text: str) -> bool:
    hunk = edit.hunk
    return tuple(split_lines(text)[hunk.old_line - 1 :][: len(hunk.old)]) == hunk.old


def _is_same(today: Splice, measured: Splice) -> bool:
    """Edits beside a new sentence may pair it with another old one, so that is not compared."""
    if words(measured.now):
        return words(today.now) == words(measured.now) and today.is_spacing == measured.is_spacing
    return words(today.was) == words(measured.was) and not today.is_spacing


def _mark(
    project: Project,
    blame: Blame,
    cases: tuple[str, ...],
    company: int,
    accused: Accused,
    placed: PlacedSentence | None,
) -> Guilt:
    edit, splice = accused
    if placed is None:
        subject = f"`{edit.parameter}`"
        span = toml_span(project.snapshot.text(edit.path), ("decode", edit.parameter or ""))
    else:
        subject = "this sentence" if words(splice.now) else "removing a sentence here"
        span = span_in_file(project.snapshot, edit.path, placed, is_gone=not words(splice.now))
    subject += f", with {plural(company - 1, 'other')}," * (company > 1)
    extent = plural(len(cases), "case") if cases else "a drop over the whole set"
    is_all = company == _count(blame.experiment.edits)
    scope = "Measured" if is_all else "All the edits together"
    finding = Finding(
        code="evidence",
        severity="warning",
        path=project.snapshot.file_of(edit.path),
        line=span.line,
        span=span,
        message=f"{subject} is to blame for {extent}{_tallies(blame, cases)}",
        advice=f"{scope}: {measure_words(blame)}.",
    )
    summary = f"To blame for {some_of(cases, 3) or extent}"
    return Guilt(blame.experiment.id, accused, placed, finding, summary)


@lru_cache(maxsize=16)
def _count(edits: tuple[PromptEdit, ...]) -> int:
    return len(changed_sentences(edits))


def _tallies(blame: Blame, cases: tuple[str, ...]) -> str:
    rows = [row for row in blame.prompt.rows if row.case in cases] if blame.prompt else []
    moves = ["{} ({}/{} to {}/{})".format(x.case, *x.a_tally, *x.b_tally) for x in rows]
    return f": {some_of(moves)}" if moves else ""
