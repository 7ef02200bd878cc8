"""What stored replays and blames say of one edit, for an editor to show on its line."""

from collections.abc import Callable
from textwrap import shorten

from evallock.comparison.words import effect_words, shift_words
from evallock.experiments.decisions.paired import Paired
from evallock.experiments.results import Blame, Culprit, Result, results_in
from evallock.lock.evidence import decode_hash
from evallock.project import Project
from evallock.runs.folder import RunsFolder
from evallock.runs.wording import PromptEdit, assignment
from evallock.text import plural
from evallock.text.hunks import Hunk

_QUOTED_CHARACTERS = 60


class StoredEvidence:
    """Reads the results once. Make another when a `*.json` in the runs folder changes."""

    def __init__(self, project: Project) -> None:
        self._results = results_in(RunsFolder.of(project))

    def for_hunk(self, project: Project, path: str, hunk: Hunk) -> str | None:
        """None unless this very edit was measured, in a file that still has the measured text."""
        return self._sentence(
            project.snapshot.digest(path), lambda edit: edit == PromptEdit(path, hunk)
        )

    def for_parameter(self, project: Project, name: str) -> str | None:
        """Likewise for a decode parameter that differs from the lock's."""
        locked = assignment(project.lock.decode or {} if project.lock else {}, name)
        return self._sentence(
            decode_hash(project.settings.decode),
            lambda edit: edit.parameter == name and edit.hunk.old == locked,
        )

    def _sentence(self, digest: str | None, is_it: Callable[[PromptEdit], bool]) -> str | None:
        """The latest result speaks, unless an earlier one of the same change found harm."""
        found = [
            (result, paired, position)
            for result in reversed(self._results)
            if (paired := result.prompt if isinstance(result, Blame) else result)
            for position, edit in enumerate(result.experiment.edits)
            if is_it(edit) and result.experiment.measured.get(edit.input) == digest
        ]
        if not found:
            return None
        alike = (x for x in found if x[0].experiment.edits == found[0][0].experiment.edits)
        return _sentence(*next((x for x in alike if x[1].alarming), found[0]))


def _sentence(result: Result, paired: Paired, position: int) -> str:
    edits, measure = len(result.experiment.edits), _measure(paired)
    evidence = result.experiment.evidence
    if evidence and evidence.shows_harm and not paired.alarming:
        measure += ", but an earlier replay found harm"
    whole = f"this edit: {measure}" if edits == 1 else f"all {edits} edits together: {measure}"
    if not isinstance(result, Blame) or not (result.culprits or result.helpful):
        return whole
    own = [culprit for culprit in result.culprits if culprit.edit == position]
    is_part = bool(own) and own[0].hunk != result.experiment.edits[position].hunk
    if edits == 1 and not is_part:
        return whole
    if not own:
        helped = any(culprit.edit == position for culprit in result.helpful)
        return f"{'this edit helped' if helped else 'not blamed'}; {whole}"
    cases = len({case for culprit in own for case in culprit.cases})
    partners = sum(map(own[0].acts_with, result.culprits))
    company = f", with {plural(partners, 'other')}," if partners else ""
    extent = f" for {plural(cases, 'case')}" if cases else ""
    return f"{_quoted(own[0]) if is_part else 'this edit'}{company} is to blame{extent}; {whole}"


def _quoted(culprit: Culprit) -> str:
    words = shorten(culprit.text or culprit.was, _QUOTED_CHARACTERS, placeholder="…")
    return f'"{words}"' if culprit.text else f'removing "{words}"'


def _measure(paired: Paired) -> str:
    if paired.outcome == "no-worse":
        return f"{effect_words(paired)}, no worse by {paired.margin:g} points or more"
    if paired.outcome == "inconclusive" and not paired.confirmed:
        return f"{effect_words(paired)}, no difference shown"
    parts = [effect_words(paired), *map(shift_words, paired.shifts[:1])]
    if paired.confirmed and not paired.shifts:
        parts.append(f"{plural(len(paired.confirmed), 'case')} broken")
    return ", ".join(parts)
