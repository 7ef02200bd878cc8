"""The stored replies to a case, and what they suggest about the case itself."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec import structs

from evallock.cpp.lexer import tokens
from evallock.errors import UsageError
from evallock.grading import CaseBundle
from evallock.grading.applying import Edit, edit_of
from evallock.patches import BadPatch, OutsideSources, unified_diff
from evallock.runs.records import Sample
from evallock.runs.store import Run
from evallock.strengthen.proposals import Suspicion
from evallock.strengthen.trials import Trials
from evallock.text import plural, some_of
from evallock.text.hunks import hunks_between
from evallock.verdicts import Grade, Verdict

# Two people write a shorter fix alike by chance.
_LONG_FIX = 60
_SHARE_RECITED = 0.9
_MOST_GRADED_AGAIN = 8


class StoredReply(NamedTuple):
    name: str
    model: str
    sample: Sample


class DistinctReply(NamedTuple):
    """Replies that differ only in prose, comments or layout are one."""

    copies: list[StoredReply]
    patch: str
    # The tokens of the lines that it adds.
    written: list[str]

    @property
    def name(self) -> str:
        return self.copies[0].name

    @property
    def has_passed(self) -> bool:
        return any(copy.sample.label is Verdict.PASS for copy in self.copies)


def replies_by_case(runs: Iterable[Run]) -> dict[str, list[StoredReply]]:
    found: defaultdict[str, list[StoredReply]] = defaultdict(list)
    for run in runs:
        if run.info() is None and run.status() is None:
            raise UsageError(f"evallock did not grade {run.id}, so it holds no replies.")
        for sample in run.samples():
            name = f"{run.id}/{sample.case}/{sample.repeat}"
            found[sample.case].append(StoredReply(name, sample.model_id_reported or run.id, sample))
    return found


def distinct_replies(bundle: CaseBundle, replies: Iterable[StoredReply]) -> list[DistinctReply]:
    found: dict[object, DistinctReply] = {}
    for reply in replies:
        if reply.sample.label in (Verdict.BAD_PATCH, Verdict.TAMPERED):
            continue
        with suppress(BadPatch, OutsideSources):
            edit = edit_of(_as_graded(bundle, reply.sample), reply.sample.reply)
            code = tuple((path, *_words(text or "")) for path, text in sorted(edit.after.items()))
            first = DistinctReply([], unified_diff(*edit), _written(edit))
            found.setdefault(code, first).copies.append(reply)
    return list(found.values())


def recited(replies: Sequence[DistinctReply], fix: Edit) -> Iterator[Suspicion]:
    ours = _written(fix)

    def repeats_it(reply: DistinctReply) -> bool:
        match = SequenceMatcher(None, ours, reply.written, autojunk=False).find_longest_match()
        return match.size >= _SHARE_RECITED * len(ours)

    if len(ours) >= _LONG_FIX and (
        copies := [c for x in replies if repeats_it(x) for c in x.copies]
    ):
        names = tuple(copy.name for copy in copies)
        message = (
            f"{some_of(names, 3)} {'repeats' if len(names) == 1 else 'repeat'} the reference's "
            f"{len(ours)} tokens word for word. The model may have seen the fix."
        )
        yield Suspicion("recited", message, names)


def failed_alike(
    replies: Sequence[DistinctReply], bundle: CaseBundle, trials: Trials
) -> Iterator[Suspicion]:
    """A reply that fails the visible test is wrong anyway, so it has no say."""
    serious = [x for x in replies if x.copies[0].sample.grade.visible.status != "fail"]
    copies = [copy for reply in serious for copy in reply.copies]
    models = {copy.model for copy in copies}
    if any(reply.has_passed for reply in replies) or (len(models) < 2 and len(serious) < 3):
        return
    # A run does not keep what a hidden test said. Every model gets a place among these.
    firsts = {reply.copies[0].model: reply.patch for reply in reversed(serious)}
    patches = [*dict.fromkeys([*firsts.values(), *(reply.patch for reply in serious)])]
    grades = trials.grades(patches[: max(_MOST_GRADED_AGAIN, len(firsts))])
    places = {_failed_check(grade, bundle) for grade in grades}
    if len(places) == 1 and (place := places.pop()):
        message = (
            f"every reply ({len(copies)}, from {plural(len(models), 'model')}) fails at {place}. "
            "That check is probably unfair: see whether the task asks for what it wants."
        )
        names = tuple(copy.name for copy in copies)
        yield Suspicion("same-check", message, names, grades[0].hidden.message)


def _failed_check(grade: Grade, bundle: CaseBundle) -> str:
    hidden = grade.hidden
    if hidden.status != "fail" or hidden.reason not in ("assert", "build"):
        return ""
    if bundle.tree is None:
        inside = (x for x in hidden.locations if x.path in bundle.case.hidden_files)
        return next((f"{x.path}:{x.line}" for x in inside), "")
    line = re.search(r"[\w./-]+\.(?:c|cc|cpp|cxx)[:(]\d+", f"{hidden.message}\n{hidden.detail}")
    if hidden.reason == "build":
        return line[0] if line else ""
    return " ".join([*hidden.tests[:1], *([f"({line[0]})"] if line else [])])


def _as_graded(bundle: CaseBundle, sample: Sample) -> CaseBundle:
    case = structs.replace(bundle.case, outside=bundle.case.outside or "drop")
    return structs.replace(bundle, case=case) if sample.agent else bundle


def _words(code: str) -> list[str]:
    return [token[0] for token in tokens(code)]


def _written(edit: Edit) -> list[str]:
    """A line that the sources had already is not the writer's own."""
    written = []
    for path, text in sorted(edit.after.items()):
        before = edit.before.get(path) or ""
        known = {line.strip() for line in before.split("\n") if len(line.strip()) > 20}
        lines = (line for hunk in hunks_between(before, text or "") for line in hunk.new)
        written += _words("".join(line for line in lines if line.strip() not in known))
    return written
