"""The only place where a case becomes a request, so that no prompt goes out unchecked."""

from dataclasses import replace
from functools import cache

from evallock.checks.leaks import check_file_leaks
from evallock.errors import EvallockError, UsageError
from evallock.leaks import LeakIndex, find_leaks
from evallock.models.exchange import Message, Request
from evallock.project import BrokenProject, Case, Project
from evallock.project.root import SETTINGS_FILE
from evallock.project.schema import Model
from evallock.project.shown import all_shown
from evallock.prompts import quoted_code, render_prompt


class OracleLeak(EvallockError):
    """The prompt would show a model what is meant to be hidden."""


def required_model(project: Project) -> Model:
    if project.settings.model is None and project.settings.models:
        raise EvallockError(
            f"{SETTINGS_FILE} has no [model]. Add one, or use `evallock run --model NAME` with "
            f"one of: {', '.join(project.settings.models)}."
        )
    if project.settings.model is None:
        raise EvallockError(
            f"there is no model to ask. Add a [model] table to {SETTINGS_FILE}, such as:\n"
            '  [model]\n  provider = "openai"\n  name = "some-model"\n'
            '  base_url = "http://127.0.0.1:8080/v1"'
        )
    return project.settings.model


def using_model(project: Project, name: str) -> Project:
    if name not in project.settings.models:
        known = ", ".join(project.settings.models)
        advice = f"Choose from {known}." if known else "Add it, with the keys of [model]."
        raise UsageError(f"{SETTINGS_FILE} has no [models.{name}]. {advice}")
    return replace(project, settings=project.settings.using(name))


class Requests:
    """The requests of one version of the project."""

    def __init__(self, project: Project, leak_index: LeakIndex | None = None) -> None:
        self._project = project
        self._leak_index = index = leak_index or LeakIndex(project)
        self._made: dict[str, Request] = {}
        # Every case shares the template and the system prompt.
        self._leaks_in = cache(lambda path: list(check_file_leaks(project, path, index)))

    def for_case(self, case: Case) -> Request:
        if case.id not in self._made:
            prompt = render_prompt(self._project, case)
            messages = (Message("user", prompt.user),)
            request = Request(prompt.system, messages, self._project.settings.decode, case.id)
            self._refuse_leaks(case, request.text)
            self._made[case.id] = request
        return self._made[case.id]

    def _refuse_leaks(self, case: Case, text: str) -> None:
        project = self._project
        files = all_shown(project.settings, case)
        refusal = f"the prompt of {case.id} leaks an oracle, so it is not sent."
        if found := [x for p in (project.case_paths[case.id], *files) for x in self._leaks_in(p)]:
            raise OracleLeak(f"{refusal}\n{BrokenProject(found)}")
        # A template can put together what no one file holds.
        leaks = find_leaks(project, text, case, self._leak_index)
        if leaks and case.repository is not None:
            # New tests often repeat code that the repository has already.
            leaks = find_leaks(project, text, case, self._leak_index, quoted_code(project, case))
        if leaks:
            raise OracleLeak(
                f"{refusal} Once rendered, it has code from "
                f"{leaks[0].oracle}:{leaks[0].oracle_line}. Remove that."
            )
