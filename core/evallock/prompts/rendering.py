"""Rendering the prompt template in Jinja2's sandbox."""

import traceback
from collections.abc import Mapping
from functools import lru_cache

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from msgspec import Struct

from evallock.errors import EvallockError
from evallock.project import Case, Project
from evallock.project.shown import quoted_sources

VARIABLES = ("task", "sources", "visible")
MAX_PROMPT_CHARACTERS = 20_000_000


class _Environment(ImmutableSandboxedEnvironment):
    # Jinja2 folds constants while it compiles. Intercepting these stops `9**9**9` in a check.
    intercepted_binops = frozenset({"*", "**"})


_ENVIRONMENT = _Environment(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
# These would make the same inputs give different prompts.
del _ENVIRONMENT.globals["lipsum"], _ENVIRONMENT.filters["random"]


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


class _File(Struct, frozen=True):
    path: str
    text: str

    def __str__(self) -> str:
        return self.text


class _Files(list[_File]):
    """A case's visible tests. Most cases have one, so `visible.text` works as well as a loop."""

    @property
    def path(self) -> str:
        return ", ".join(file.path for file in self)

    @property
    def text(self) -> str:
        return "\n".join(file.text for file in self)

    def __str__(self) -> str:
        return self.text


def render_prompt(project: Project, case: Case) -> Prompt:
    paths = project.settings.paths
    has_system = project.snapshot.read(paths.system) is not None
    system = _text(project, paths.system) if has_system else ""
    source = _text(project, paths.template)
    if project.settings.model is None:
        return Prompt(system, source)
    sources, visible = _code(project, case)
    variables = {"task": _text(project, case.prompt), "sources": sources, "visible": visible}
    try:
        return Prompt(system, _render(_compile(source), variables))
    except Exception as error:  # An expression in a template can raise anything.
        raise TemplateProblem(paths.template, _line_of(error), str(error).rstrip(".")) from error


def template_problems(project: Project) -> list[TemplateProblem]:
    """What is wrong with the two prompt files whatever the case. Nothing is rendered."""
    paths = project.settings.paths
    try:
        if project.snapshot.peek(paths.system) is not None:
            _text(project, paths.system)
        tree = _ENVIRONMENT.parse(_text(project, paths.template))
        unknown = meta.find_undeclared_variables(tree).difference(VARIABLES)
    except TemplateProblem as problem:
        return [problem]
    except (TemplateError, RecursionError) as error:
        return [
            TemplateProblem(paths.template, _line_of(error), str(error).split("\n")[0].rstrip("."))
        ]
    advice = f"A template sees {', '.join(f'`{name}`' for name in VARIABLES)}."
    return [
        TemplateProblem(paths.template, name.lineno, f"unknown variable `{name.name}`", advice)
        for name in tree.find_all(nodes.Name)
        if name.name in unknown and name.ctx == "load"
    ]


@lru_cache(maxsize=16)
def _compile(source: str) -> Template:
    return _ENVIRONMENT.from_string(source)


def _render(template: Template, variables: Mapping[str, object]) -> str:
    pieces, size = [], 0
    for piece in template.generate(variables):
        pieces.append(piece)
        size += len(piece)
        if size > MAX_PROMPT_CHARACTERS:
            raise TemplateError(f"the prompt is longer than {MAX_PROMPT_CHARACTERS:,} characters")
    return "".join(pieces)


def _code(project: Project, case: Case) -> list[_Files]:
    """The sources that the prompt quotes, and the visible tests."""
    if case.repository is None:
        groups = quoted_sources(case), case.visible_files
        return [_Files(_File(path, _text(project, path)) for path in group) for group in groups]
    from evallock.repositories.public import shown_in_repository

    # A stray byte in an old comment is no reason to refuse somebody else's repository.
    return [
        _Files(_File(path, content.decode(errors="replace")) for path, content in group.items())
        for group in shown_in_repository(project, case)
    ]


def _text(project: Project, path: str) -> str:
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
