"""no-replay, worse-replay, inconclusive-replay: nothing shows that a new prompt is no worse.

Only with `[lock] require_replay`. All that it reads is in the lock, so a fresh clone agrees.
"""

import msgspec

from evallock.lock.evidence import KEY, is_current, locked_prompt_hashes, recorded_evidence
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.lockfile import Lock
from evallock.project.positions import json_span, toml_span
from evallock.project.root import SETTINGS_FILE
from evallock.project.shown import shown_for_every_case

_REPLAY = "Run `evallock replay --against REV` on the commit before it, then `evallock lock`."
_GO_ON = (
    "Run `evallock replay --against REV` with more --repeats, then `evallock lock`. "
    f'Or add `"accepted": "your reason"` to `{KEY}`.'
)
_UNDO = f'Fix or undo the change, or add `"accepted": "your reason"` to `{KEY}`.'


def check_evidence(project: Project) -> list[Finding]:
    if project.lock is None or not project.settings.lock.require_replay:
        return []
    return _coverage(project) + _verdict(project, project.lock)


def _coverage(project: Project) -> list[Finding]:
    if not project.inputs.isdisjoint(shown_for_every_case(project.settings)):
        return []
    span = toml_span(project.snapshot.text(SETTINGS_FILE), ("lock", "require_replay"))
    covered = "only the cases' tasks" if project.tasks else "nothing"
    warning = Finding(
        code="no-replay",
        severity="warning",
        path=SETTINGS_FILE,
        line=span.line,
        span=span,
        message=f"`require_replay` covers {covered}: no template or system prompt is locked",
        advice="Name yours as `template` and `system` under [paths]. It passes over `include`.",
    )
    return [warning]


def _verdict(project: Project, lock: Lock) -> list[Finding]:
    try:
        evidence = recorded_evidence(project)
    except msgspec.ValidationError as error:
        message = f"`{KEY}` is not as evallock wrote it: {error}"
        return [_finding(project, "bad-lock", message, "Restore it from git.")]
    if evidence is None:
        return []
    names = ", ".join(evidence.changes)
    current = is_current(evidence, locked_prompt_hashes(project, lock))
    if current and evidence.allows_change:
        return []
    if not current or evidence.outcome == "unmeasured":
        message = f"{names} was re-locked with no replay behind it"
        return [_finding(project, "no-replay", message, _REPLAY)]
    if not evidence.shows_harm:
        drop = f"a drop of {evidence.required_margin:g} points"
        message = f"{names} was re-locked although its replay did not rule out {drop}"
        return [_finding(project, "inconclusive-replay", message, _GO_ON)]
    harm = f"broke {', '.join(evidence.confirmed)}" if evidence.confirmed else "was worse"
    message = f"{names} was re-locked although it {harm} in its replay"
    return [_finding(project, "worse-replay", message, _UNDO)]


def _finding(project: Project, code: str, message: str, advice: str) -> Finding:
    path = project.settings.paths.lock
    span = json_span(project.snapshot.text(path), (KEY,), key=True)
    return Finding(code=code, path=path, line=span.line, span=span, message=message, advice=advice)
