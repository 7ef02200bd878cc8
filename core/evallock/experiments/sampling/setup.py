"""An experiment's material: the cases, two versions of the prompt, and everything between them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby

import msgspec
from msgspec import structs

from evallock.errors import EvallockError, MachineFault
from evallock.experiments.sampling.requests import OracleLeak, Requests, required_model, using_model
from evallock.experiments.sampling.sentences import changed_sentences, partly_made
from evallock.experiments.sampling.versions import wording_of
from evallock.host.compilers import banner
from evallock.host.placement import named_scheduler
from evallock.leaks import LeakIndex
from evallock.models.endpoint import public_address
from evallock.models.exchange import Request
from evallock.project import BrokenProject, Case, Overlay, Project
from evallock.project.lockfile import locked_banner
from evallock.project.outside import outside_of
from evallock.project.placing import place_of
from evallock.project.positions import toml_span
from evallock.project.root import SETTINGS_FILE
from evallock.project.shown import shown_code
from evallock.prompts import TemplateProblem
from evallock.runs.drift import DriftToday, drift_today
from evallock.runs.folder import RunsFolder
from evallock.runs.records import Box, CaseInputs, Inputs
from evallock.runs.wording import Wording, aligned, edits_between, with_edits
from evallock.text import encode, sha256
from evallock.text.hunks import Hunk
from evallock.verdicts import GRADER_VERSION

NO_EDITS: frozenset[int] = frozenset()


def select_cases(project: Project, patterns: Sequence[str] = ()) -> tuple[str, ...]:
    """The cases that match any id or glob, or all of them. Each is fit to grade."""
    if broken := project.settings_problems or (not patterns and project.unreadable_cases()):
        raise BrokenProject(broken)
    chosen: set[str] = set()
    for pattern in patterns or project.cases:
        is_id = pattern in project.cases
        matches = [] if is_id else [case for case in project.cases if fnmatchcase(case, pattern)]
        chosen.update(project.case(case).id for case in matches or [pattern])
    if not chosen:
        raise EvallockError(f"there are no cases. Add one to {project.settings.paths.golden}/.")
    return tuple(sorted(chosen))


class Setup:
    def __init__(
        self,
        project: Project,
        cases: Sequence[str],
        old: Wording | None = None,
        shown: dict[str, str] | None = None,
        model_table: str | None = None,
    ) -> None:
        """`shown` holds files that the model is to see with other text than today's."""
        self._as_written, self.model_table = project, model_table
        self.project = project = (
            project if model_table is None else using_model(project, model_table)
        )
        self.cases = tuple(cases)
        self.model = required_model(project)
        today = wording_of(project, cases)
        self.old, self.new = aligned(old or today, today)
        self.edits = tuple(edits_between(self.old, self.new, SETTINGS_FILE, self._line_of))
        # A version of the prompt is a set of positions in `sentences`. `parts` has each edit's.
        self.sentences = changed_sentences(self.edits)
        self.all_edits = frozenset(range(len(self.sentences)))
        by_edit = groupby(range(len(self.sentences)), lambda i: self.sentences[i].edit)
        self.parts = [frozenset(positions) for _, positions in by_edit]
        self.runs_folder = RunsFolder.of(project)
        self._shown = shown or {}
        self._versions: dict[frozenset[int], Requests] = {}
        self._other_models: dict[str, Setup] = {}

    def for_model(self, name: str | None) -> "Setup":
        """Today's prompt under `[models.NAME]`, or this very set-up for None."""
        if name is None:
            return self
        if name not in self._other_models:
            self._other_models[name] = Setup(self._as_written, self.cases, model_table=name)
        return self._other_models[name]

    def request(self, edits: frozenset[int], case: str) -> Request:
        if edits not in self._versions:
            self._versions[edits] = Requests(self._version(edits), self._leak_index)
        return self._versions[edits].for_case(self._prompted[case])

    @property
    def project_as_shown(self) -> Project:
        """What an agent's workspace is made from, so that its files agree with the prompt."""
        return replace(self.project, snapshot=self._snapshot_with(self._shown))

    def check_requests(self) -> None:
        """Raise now, before anything is paid for, if either prompt cannot be sent."""
        for case in self.cases:
            self.request(self.all_edits, case)
        for case in self.cases:
            try:
                self.request(NO_EDITS, case)
            except (TemplateProblem, OracleLeak) as error:
                raise EvallockError(f"the old prompt cannot be sent: {error}") from error

    def renders(self, edits: frozenset[int], cases: Sequence[str]) -> bool:
        try:
            for case in cases:
                self.request(edits, case)
        except (TemplateProblem, OracleLeak):
            return False
        return True

    def inputs(self, edits: frozenset[int] = NO_EDITS) -> Inputs:
        return structs.replace(self._old_inputs, wording=self._wording(edits))

    @cached_property
    def digest(self) -> str:
        """Of everything that a sample of any arm depends on."""
        inputs = structs.replace(self._old_inputs, endpoint=None, model=self.model.without_prices())
        return sha256(msgspec.json.encode([inputs, self.new], order="deterministic"))

    @cached_property
    def drift(self) -> DriftToday:
        banner = self._old_inputs.box.cc_banner
        return drift_today(self._as_written, self.cases, banner, self.model_table)

    def name_of(self, edits: frozenset[int]) -> list[int | list[int]]:
        """The position of each edit that is made in full, or else those of its sentences."""
        return [
            position if part <= edits else sorted(part & edits)
            for position, part in enumerate(self.parts)
            if part & edits
        ]

    def place_of(self, name: str, hunk: Hunk) -> tuple[str, int]:
        """The file and line of a change to one of the wording's texts."""
        return place_of(self.project.snapshot, self._task_files.get(name, name), hunk)

    @cached_property
    def _task_files(self) -> dict[str, str]:
        """A task may be compared under a name that is no file's."""
        return {name: self.project.cases[case].prompt for case, name in self.new.tasks.items()}

    def _wording(self, edits: frozenset[int]) -> Wording:
        made = [
            edit if part <= edits else partly_made(edit, [self.sentences[i] for i in part & edits])
            for edit, part in zip(self.edits, self.parts, strict=True)
            if part & edits
        ]
        return with_edits(self.old, self.new, made)

    def _version(self, edits: frozenset[int]) -> Project:
        wording = self._wording(edits)
        settings = structs.replace(self.project.settings, decode=wording.decode)
        snapshot = self._snapshot_with(self._shown | wording.texts)
        return replace(self.project, snapshot=snapshot, settings=settings, cases=self._prompted)

    def _snapshot_with(self, texts: dict[str, str]) -> Overlay:
        today = self.project.snapshot
        changes = {path: encode(text) for path, text in texts.items() if text != today.text(path)}
        return Overlay(today, changes)

    @cached_property
    def _leak_index(self) -> LeakIndex:
        return LeakIndex(self._version(self.all_edits))

    @cached_property
    def _prompted(self) -> dict[str, Case]:
        """The cases, each with its task under the name that the wordings give it."""
        cases = self.project.cases
        renamed = {
            case: structs.replace(cases[case], prompt=name)
            for case, name in self.new.tasks.items()
            if name != cases[case].prompt
        }
        return cases | renamed if renamed else cases

    def _line_of(self, parameter: str) -> int:
        return toml_span(self.project.snapshot.text(SETTINGS_FILE), ("decode", parameter)).line

    @cached_property
    def _old_inputs(self) -> Inputs:
        project, settings = self.project, self.project.settings
        cases = [project.cases[case] for case in self.cases]
        shown = {path for case in cases for path in shown_code(case)}
        return Inputs(
            model=self.model,
            model_table=self.model_table,
            endpoint=public_address(self.model),
            wording=self.old,
            box=Box(
                toolchain=settings.toolchain,
                cc_banner=_required_banner(project),
                limits=settings.limits,
                grader_version=GRADER_VERSION,
            ),
            cases={case: case_inputs(project, case) for case in self.cases},
            shown={
                path: self._shown.get(path, project.snapshot.text(path))
                for path in sorted(shown - project.secrets)
            },
        )


def _required_banner(project: Project) -> str:
    cc = project.settings.toolchain.cc
    if named_scheduler():
        return locked_banner(project.lock, project.settings.toolchain) or "a cluster's, not locked"
    if found := banner(cc, project.root):
        return found
    raise MachineFault(
        f"cannot run `{cc}`, so nothing can be graded. Install it, or set `cc` under [toolchain]."
    )


def case_inputs(project: Project, case_id: str) -> CaseInputs:
    case = project.cases[case_id]
    file = project.case_file(case)
    # A visible patch is part of the tree that a reply is written for.
    sources = {*case.local_sources, *filter(None, [case.visible_patch])}
    untested = {case.prompt, *sources, *(canary.patch for canary in case.canaries)}

    def digests(paths: Iterable[str]) -> dict[str, str]:
        return {path: project.digest(path) or "" for path in sorted(paths)}

    return CaseInputs(
        case=case,
        sources=digests(sources),
        tests=digests((file.public | file.secret) - untested) | outside_of(project, case),
    )
