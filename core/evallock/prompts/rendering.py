"""Rendering the prompt template in Jinja2's sandbox."""

import traceback
from functools import lru_cache
from threading import Event

from jinja2 import Template, TemplateError, TemplateSyntaxError, meta, nodes
from msgspec import Struct

from evallock.errors import Cancelled, EvallockError
from evallock.project import Case, Project
from evallock.project.findings import Span
from evallock.project.named_parts import part_problem
from evallock.project.shared_tests import shown_text
from evallock.project.shown import quoted_sources
from evallock.prompts.limits import LimitedEnvironment, render

VARIABLES = ("task", "sources", "visible")
_ENVIRONMENT = LimitedEnvironment()


class Prompt(Struct, frozen=True):
    system: str
    user: str


class TemplateProblem(EvallockError):
    """The prompt cannot be made from these files."""

    def __init__(self, path: str, line: int, what: str, advice: str = "") -> None:
        super().__init__(path, line, what, advice)
        self.path, self.line, self.what, self.advice = path, line, what, advice

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.what}. {self.advice}".rstrip()


class _QuotedFile(Struct, frozen=True):
    path: str
    text: str

    def __str__(self) -> str:
        return self.text


class _Files(list[_QuotedFile]):
    """A case's visible tests. Most cases have one, so `visible.text` works as well as a loop."""

    @property
    def path(self) -> str:
        return ", ".join(file.path for file in self)

    @property
    def text(self) -> str:
        return "\n".join(file.text for file in self)

    def __str__(self) -> str:
        return self.text


def render_prompt(project: Project, case: Case, *, cancel: Event | None = None) -> Prompt:
    paths = project.settings.paths
    # A plain file may be left out. A value that the settings name must be there.
    is_value = project.snapshot.file_of(paths.system) != paths.system
    has_system = is_value or project.snapshot.read(paths.system) is not None
    system = _text(project, paths.system) if has_system else ""
    source = _text(project, paths.template)
    sources, visible = _code(project, case)
    variables = {"task": _text(project, case.prompt), "sources": sources, "visible": visible}
    try:
        return Prompt(system, render(_compile(source), variables, cancel))
    except Cancelled:
        raise
    except Exception as error:  # An expression in a template can raise anything.
        raise _problem(project, _line_of(error), str(error).rstrip(".")) from error


def quoted_code(project: Project, case: Case) -> list[str]:
    return [file.text for files in _code(project, case) for file in files]


def template_problems(project: Project) -> list[TemplateProblem]:
    """What is wrong with the two prompt files whatever the case. Nothing is rendered."""
    paths = project.settings.paths
    for name in (paths.template, paths.system):
        part = project.snapshot.part(name)
        if project.snapshot.file_of(name) != name and not (part and part.is_string):
            return []  # Loading the project has said why.
    try:
        if project.snapshot.peek(paths.system) is not None:
            _text(project, paths.system)
        tree = _ENVIRONMENT.metered_tree(_text(project, paths.template))
        unknown = meta.find_undeclared_variables(tree).difference(VARIABLES)
    except TemplateProblem as problem:
        return [problem]
    except (TemplateError, RecursionError) as error:
        return [_problem(project, _line_of(error), str(error).split("\n")[0].rstrip("."))]
    advice = f"A template sees {', '.join(f'`{name}`' for name in VARIABLES)}."
    return [
        _problem(project, name.lineno, f"unknown variable `{name.name}`", advice)
        for name in tree.find_all(nodes.Name)
        if name.name in unknown and name.ctx == "load"
    ]


def _problem(project: Project, line: int, what: str, advice: str = "") -> TemplateProblem:
    path = project.settings.paths.template
    if part := project.snapshot.part(path):
        path, line = part.path, part.span_of(Span(line, 1, line, 1)).line
    return TemplateProblem(path, line, what, advice)


@lru_cache(maxsize=16)
def _compile(source: str) -> Template:
    return _ENVIRONMENT.from_string(_ENVIRONMENT.metered_tree(source))


def _code(project: Project, case: Case) -> list[_Files]:
    """The sources that the prompt quotes, and the visible tests."""
    if case.repository is None:
        groups = quoted_sources(case), case.visible_files
        return [_Files(_quoted(project, case, path) for path in group) for group in groups]
    from evallock.repositories.public import shown_in_repository

    # A stray byte in an old comment is no reason to refuse somebody else's repository.
    return [
        _Files(
            _QuotedFile(path, content.decode(errors="replace")) for path, content in group.items()
        )
        for group in shown_in_repository(project, case)
    ]


def _quoted(project: Project, case: Case, path: str) -> _QuotedFile:
    text = _text(project, path)
    is_shared = path in case.shared_tests
    return _QuotedFile(path, shown_text(project.snapshot, case, path) if is_shared else text)


def _text(project: Project, path: str) -> str:
    if found := part_problem(project.snapshot, path, is_prompt=True):
        raise TemplateProblem(found.path, found.line, found.message, found.advice)
    content = project.snapshot.peek(path)
    if content is None:
        raise TemplateProblem(path, 1, "the file is missing or cannot be read", "Restore it.")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TemplateProblem(path, line, "the file is not UTF-8", "Save it as UTF-8.") from error


def _line_of(error: BaseException) -> int:
    if isinstance(error, TemplateSyntaxError):
        return error.lineno
    frames = traceback.extract_tb(error.__traceback__)
    return next((f.lineno or 1 for f in reversed(frames) if f.filename == "<template>"), 1)
