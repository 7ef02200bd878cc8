"""A mined case's task: the commit's message or a model's draft, and then what its tests need."""

import re
from collections.abc import Iterator
from contextlib import closing
from threading import Event

import msgspec
from msgspec import structs

from evallock.errors import Cancelled, EvallockError, UsageError
from evallock.importing.commits.drafts import Draft, case_path
from evallock.importing.commits.tasks import doubts_about
from evallock.leaks import leaks_in_file
from evallock.models import open_provider
from evallock.models.client import Client, Traffic
from evallock.models.exchange import Message, Request
from evallock.project import Project, load_project
from evallock.project.needs import with_paragraph
from evallock.project.raw_tasks import mark_of
from evallock.project.snapshot import Overlay
from evallock.text import decode, encode, first_words

_SYSTEM = "You write clear bug reports and feature requests for C and C++ libraries."
_REQUEST = """A commit changed a library. Write the report that a user might have filed before it.

Say what goes wrong or is missing, for which inputs, and what should happen, for every behaviour
that the commit changes. Do not say how to change the code. Do not quote the change, and do not name
its helpers or variables. Reply with the report alone.

<message>
{message}
</message>

<change>
{change}
</change>"""
_TRIES, _LONGEST_CHANGE = 3, 60_000


class TaskWriter:
    """`name` is that of a `[models]` table, or the name of `[model]`. It sees no hidden test."""

    def __init__(self, project: Project, name: str) -> None:
        settings = project.settings
        if name in settings.models:
            settings = settings.using(name)
        elif settings.model is None or settings.model.name != name:
            raise UsageError(f"evallock.toml has no [models.{name}] table.")
        if settings.model is None or settings.model.provider == "agent":
            raise UsageError(f"`{name}` is an agent. Name a model that answers in text.")
        self._project, self._model, self._decode = project, settings.model, settings.decode

    def task_for(self, draft: Draft) -> str:
        """Raises an `EvallockError` if the model gives none that passes the checks."""
        case, traffic, root = draft.case, Traffic(), self._project.root
        message, change = (decode(draft.files[x]) for x in (case.prompt, case.canaries[0].patch))
        asked = [Message("user", _REQUEST.format(message=message, change=change[:_LONGEST_CHANGE]))]
        with closing(
            Client(lambda: open_provider(self._model, root, traffic.timeout), traffic)
        ) as client:
            for _ in range(_TRIES):
                request = Request(_SYSTEM, tuple(asked), self._decode, case.id)
                reply = client.ask(request, Event()).reply
                task = re.sub(r"(?s)\A\s*<think>.*?</think>", "", reply).strip() + "\n"
                if (fault := next(self._faults(draft, task), None)) is None:
                    return task
                asked += [Message("assistant", task), Message("user", f"Write it again: {fault}.")]
        raise EvallockError(str(fault))

    def _faults(self, draft: Draft, task: str) -> Iterator[str]:
        case = draft.case
        fix, tests = (decode(draft.files[x]) for x in (case.canaries[0].patch, *case.hidden_files))
        yield from doubts_about(task, draft.old_code, fix, tests)
        files = _with_task(draft, task).files
        files[case_path(self._project, case.id)] = msgspec.json.encode(case)
        if leaks_in_file(load_project(Overlay(self._project.snapshot, files)), case.prompt):
            yield "the task quotes code that a model must not see"


def with_worded_task(draft: Draft, writer: TaskWriter | None) -> Draft:
    message = decode(draft.files[draft.case.prompt])
    if writer:
        try:
            worded = _with_task(draft, writer.task_for(draft))
        except Cancelled:
            raise
        except EvallockError as error:  # The builds that proved the case must not be lost.
            warning = f"the model's task is not used: {first_words(str(error), 300)}"
            draft = structs.replace(draft, warnings=(*draft.warnings, warning))
        else:
            others = tuple(x for x in draft.warnings if not x.startswith("the task "))
            return structs.replace(worded, warnings=others)
    draft = _with_task(draft, message)
    mark = mark_of(decode(draft.files[draft.case.prompt]))
    return structs.replace(draft, case=structs.replace(draft.case, raw_task=mark))


def _with_task(draft: Draft, task: str) -> Draft:
    # Naming a function does not give its parameters, so every declaration is added.
    whole = with_paragraph(task, draft.interface)
    return structs.replace(draft, files=draft.files | {draft.case.prompt: encode(whole)})
