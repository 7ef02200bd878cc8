"""What stored replays and blames say of one edit, for an editor to show on its line."""

from collections.abc import Callable

from evallock.comparison.words import effect_words, shift_words
from evallock.experiments.decisions.paired import Paired
from evallock.experiments.results import Blame, Result, results_in
from evallock.lock.evidence import decode_hash
from evallock.project import Project
from evallock.runs.folder import RunsFolder
from evallock.runs.wording import Edit, assignment
from evallock.text import plural
from evallock.text.hunks import Hunk


class StoredEvidence:
    """Reads the results once. Make another when a `*.json` in the runs folder changes."""

    def __init__(self, project: Project) -> None:
        self._results = results_in(RunsFolder.of(project))

    def for_hunk(self, project: Project, path: str, hunk: Hunk) -> str | None:
        """None unless this very edit was measured, in a file that still has the measured text."""
        return self._sentence(project.snapshot.digest(path), lambda edit: edit == Edit(path, hunk))

    def for_parameter(self, project: Project, name: str) -> str | None:
        """Likewise for a decode parameter that differs from the lock's."""
        locked = assignment(project.lock.decode or {} if project.lock else {}, name)
        return self._sentence(
            decode_hash(project.settings.decode),
            lambda edit: edit.parameter == name and edit.hunk.old == locked,
        )

    def _sentence(self, digest: str | None, is_it: Callable[[Edit], bool]) -> str | None:
        for result in reversed(self._results):
            experiment = result.experiment
            paired = result.prompt if isinstance(result, Blame) else result
            for position, edit in enumerate(experiment.edits):
                if paired and is_it(edit) and experiment.measured.get(edit.input) == digest:
                    return _sentence(result, paired, position)
        return None


def _sentence(result: Result, paired: Paired, position: int) -> str:
    edits, measure = len(result.experiment.edits), _measure(paired)
    if edits == 1:
        return f"this edit: {measure}"
    together = f"all {edits} edits together: {measure}"
    if not isinstance(result, Blame) or not result.culprits:
        return together
    own = [culprit for culprit in result.culprits if culprit.edit == position]
    if not own:
        return f"not blamed; {together}"
    cases = plural(len({case for culprit in own for case in culprit.cases}), "case")
    partners = len(own[0].together_with)
    company = f", with {plural(partners, 'other')}," if partners else ""
    return f"this edit{company} is to blame for {cases}; {together}"


def _measure(paired: Paired) -> str:
    if paired.outcome == "inconclusive" and not paired.confirmed:
        return f"{effect_words(paired)}, no difference shown"
    parts = [effect_words(paired), *map(shift_words, paired.shifts[:1])]
    if paired.confirmed and not paired.shifts:
        parts.append(f"{plural(len(paired.confirmed), 'case')} broken")
    return ", ".join(parts)
