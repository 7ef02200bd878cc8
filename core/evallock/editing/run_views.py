"""A stored run, replay or blame as a report, and one of its samples as a diff."""

from collections.abc import Iterator

from evallock.editing.details import grade_details
from evallock.editing.results import grade_remarks
from evallock.editing.views import ChangedFile, View, as_unicode, document, heading, prose, quoted
from evallock.errors import EvallockError, UsageError
from evallock.grading import Grader, bundle_for
from evallock.grading.applying import edit_of
from evallock.patches import BadPatch, OutsideSources
from evallock.project import Overlay, Project
from evallock.reports.html import render_page, subject_named
from evallock.reports.html.agent_steps import Told, told_steps
from evallock.reports.html.subject import with_tasks
from evallock.reports.html.terminal_codes import without_codes
from evallock.reports.outline import Paragraph, markdown
from evallock.reports.run import run_details
from evallock.runs.folder import RunsFolder
from evallock.runs.records import Sample
from evallock.runs.store import Run, Slot
from evallock.text import encode, first_words, plural, some_of


def report_view(project: Project, id_: str) -> View:
    folder = RunsFolder.of(project)
    is_result = folder.result_path(id_).is_file() and not folder.run(id_).folder.is_dir()
    path = folder.result_path(id_) if is_result else folder.run(id_).folder
    model = project.lock.model_id_reported if project.lock else None
    subject = subject_named(
        [str(path)], folder.path, project.settings.gate.set_aside, model, project.settings
    )
    samples = subject.columns[0].samples if subject.kind == "run" else []
    blocks = [*([next(run_details(samples))] if samples else []), *subject.blocks]
    rest = (x for x in blocks if not isinstance(x, Paragraph) or x.text != subject.conclusion)
    text = document(heading(1, id_), prose(subject.conclusion), markdown(rest))
    return View(id_, text, render_page(with_tasks(subject, project.root), folder.path))


def stored_sample(run: Run, case: str, repeat: str) -> Sample:
    is_ours = run.info() is not None or run.status() is not None
    if not is_ours:
        raise UsageError(f"evallock did not make {run.id}, so it has only verdicts.")
    sample = Slot(run.folder, case, int(repeat)).sample() if repeat.isdecimal() else None
    if sample is None:
        raise UsageError(f"{run.id} has no sample {case}/{repeat}.")
    return sample


def as_sampled(project: Project, run: Run, sample: Sample) -> Project:
    """The project with the case's sources as the model saw them, where the run has those."""
    info, sources = run.info(), project.case(sample.case).local_sources
    shown = {x: encode(info.inputs.shown[x]) for x in sources if info and x in info.inputs.shown}
    return project.with_snapshot(Overlay(project.snapshot, shown))


def sample_view(project: Project, run: Run, sample: Sample) -> View:
    changes: tuple[ChangedFile, ...] = ()
    title, no_diff = f"{sample.case} #{sample.repeat} {sample.label}", ""
    try:
        then = as_sampled(project, run, sample)
        bundle = bundle_for(then, then.case(sample.case), by_agent=sample.agent is not None)
        before, after = edit_of(bundle, sample.reply)
        changes = tuple(
            ChangedFile(path, as_unicode(before.get(path)), as_unicode(text))
            for path, text in after.items()
        )
    except (BadPatch, OutsideSources, EvallockError) as error:
        no_diff = prose(f"There is no diff to show: {error}")
    return View(title, document(*_story(project, run, sample, no_diff)), changes=changes)


def sample_details(project: Project, run: Run, sample: Sample, grader: Grader) -> View:
    then = as_sampled(project, run, sample)
    case = then.case(sample.case)
    grade = grader.grade(bundle_for(then, case, by_agent=sample.agent is not None), sample.reply)
    view = grade_details(then, case, grade, sample.reply)
    if grade.verdict is sample.label:
        return view
    note = f"This is today's grading. In {run.id}, the reply got {sample.label}."
    return View(view.title, document(prose(note), view.text.rstrip()))


def _story(project: Project, run: Run, sample: Sample, no_diff: str) -> Iterator[str]:
    yield heading(1, f"{sample.label} on {sample.case}")
    yield prose(f"Sample {sample.repeat} of {run.id}. {sample.label.meaning}")
    if case := project.cases.get(sample.case):
        yield from map(prose, grade_remarks(case, sample.grade)[0].finding.advice.split("\n"))
    yield no_diff or quoted(sample.grade.message)
    if sample.quotation:
        yield prose(f"The reply quotes {some_of(sample.quotation.files)}.")
    if sample.agent is None:
        yield heading(
            2, "The reply, cut off by the token limit" if sample.truncated else "The reply"
        )
        yield quoted(sample.shown_reply)
        return
    yield heading(2, "The agent's steps")
    yield prose(f"{sample.agent.ending}, after {plural(len(sample.agent.steps), 'step')}.")
    told, *steps = told_steps(sample.agent.steps)
    # The prompt is long, and the same for every sample.
    printed = Told("What it printed", without_codes(sample.agent.output))
    for name, text, trouble in [*steps, printed, told]:
        title = first_words(name) + f" ({trouble})" * bool(trouble)
        yield from (heading(3, title), quoted(text)) if text else ()
