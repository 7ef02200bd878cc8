"""What each command takes: one JSON object. docs/reference/server.md lists them."""

from typing import Annotated, TypeVar

import msgspec
from lsprotocol import types
from msgspec import Meta, Struct

from evallock.errors import UsageError
from evallock.text import printable

PREFIX = "evallock."
Uri = Annotated[str, Meta(pattern=r"^[A-Za-z][\w+.-]*:")]
Positive = Annotated[int, Meta(ge=1)]


class Arguments(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class OnFile(Arguments, frozen=True):
    uri: Uri


class OnProject(Arguments, frozen=True):
    # The project's folder, or anything in it. None where the editor has one project.
    uri: Uri | None = None


class OnCase(OnProject, frozen=True):
    case: str | None = None


class Relock(OnProject, frozen=True):
    inputs: Annotated[list[str], Meta(min_length=1)] | None = None


class OnModel(OnProject, frozen=True):
    repeats: Positive | None = None
    # Consent to this many requests, in place of the question.
    max_requests: Positive | None = None


class Sampling(OnModel, frozen=True):
    # Ids or globs.
    cases: list[str] = []
    # A table of `[models]`.
    model: str | None = None


class OnRun(OnProject, frozen=True):
    # A run's, or for a report also a replay's or a blame's.
    id: str | None = None


class NewBaseline(OnModel, frozen=True):
    id: str | None = None


class OnSample(OnRun, frozen=True):
    case: str | None = None
    repeat: str | int | None = None


class NewCases(OnProject, frozen=True, kw_only=True):
    # A URL, or a path from the project's root.
    repository: Annotated[str, Meta(min_length=1)]
    # One, or a range.
    commit: Annotated[str, Meta(min_length=1)]
    # As on the command line.
    options: str = ""


class Strengthening(OnCase, frozen=True):
    # Those whose passing replies are tried too.
    runs: list[str] | None = None
    max_mutants: Annotated[int, Meta(ge=0)] | None = None


class OnProposal(OnProject, frozen=True, kw_only=True):
    case: str
    # Of checks and disputes. None for every undisputed check.
    ids: list[str] | None = None


class TestChoice(Arguments, frozen=True):
    case: str
    # A canary's path, or "" for the unpatched code. None for all of the case's.
    patch: str | None = None


class OnTests(OnProject, frozen=True):
    tests: list[TestChoice] | None = None


class Restore(OnFile, frozen=True):
    line: Positive


class NamedFix(Restore, frozen=True):
    title: str


class OnPatch(OnFile, frozen=True):
    case: str | None = None
    project: Uri | None = None


class Cancel(Arguments, frozen=True):
    # The title of the job's progress. None for every job.
    job: str | None = None


A = TypeVar("A", bound=Arguments)


def command(title: str, name: str, arguments: Arguments) -> types.Command:
    return types.Command(
        title=printable(title), command=PREFIX + name, arguments=[msgspec.to_builtins(arguments)]
    )


def read_arguments(params: types.ExecuteCommandParams, kind: type[A]) -> A:
    given = params.arguments or [{}]
    usage = f"`{params.command}` takes one object with the keys {', '.join(kind.__struct_fields__)}"
    if len(given) > 1:
        raise UsageError(f"{usage}.")
    try:
        return msgspec.convert(given[0], kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{usage}. {error}.") from error
