"""The commands, and the one place where their errors become messages."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evallock.editing.views import View
from evallock.editing.wording import error_for_editor
from evallock.errors import Cancelled, EvallockError, UsageError
from evallock_server.commands import (
    arguments,
    auditing,
    authoring,
    experiments,
    fixing,
    grading,
    locking,
    preview,
    runs,
    strengthening,
    testing,
)
from evallock_server.commands.arguments import PREFIX, A, read_arguments
from evallock_server.commands.invocation import Invocation
from evallock_server.jobs import cancel_jobs
from evallock_server.server import Server


def register_commands(server: Server) -> None:
    _register(server, "check", arguments.OnProject, locking.check)
    _register(server, "relock", arguments.Relock, locking.relock)
    _register(server, "restore", arguments.Restore, fixing.restore)
    _register(server, "fix", arguments.NamedFix, fixing.fix)
    _register(server, "lockedText", arguments.OnFile, locking.read_locked_text)
    _register(server, "preview", arguments.OnCase, preview.preview)
    _register(server, "grade", arguments.OnPatch, grading.grade)
    _register(server, "details", arguments.OnFile, grading.details)
    _register(server, "audit", arguments.OnCase, auditing.audit)
    _register(server, "replay", arguments.OnModel, experiments.replay)
    _register(server, "blame", arguments.OnModel, experiments.blame)
    _register(server, "run", arguments.Sampling, experiments.run)
    _register(server, "baseline", arguments.NewBaseline, experiments.baseline)
    _register(server, "cases", arguments.OnProject, testing.cases)
    _register(server, "test", arguments.OnTests, testing.test)
    _register(server, "runs", arguments.OnProject, runs.runs)
    _register(server, "rates", arguments.OnProject, runs.rates)
    _register(server, "samples", arguments.OnRun, runs.samples)
    _register(server, "report", arguments.OnRun, runs.report)
    _register(server, "sample", arguments.OnSample, runs.sample)
    _register(server, "explainSample", arguments.OnSample, runs.explain_sample)
    _register(server, "init", arguments.OnProject, authoring.init)
    _register(server, "add", arguments.NewCases, authoring.add)
    _register(server, "strengthen", arguments.Strengthening, strengthening.strengthen)
    _register(server, "accept", arguments.OnProposal, strengthening.accept)
    _register(server, "dismiss", arguments.OnProposal, strengthening.dismiss)
    _register(server, "lastError", arguments.OnProject, _last_error)
    _register(server, "cancel", arguments.Cancel, _cancel)


async def _last_error(request: Invocation, _: arguments.OnProject) -> View:
    from evallock.editing.details import error_details

    if request.server.last_error is None:
        raise UsageError("No command has failed.")
    return request.show(error_details(request.server.last_error))


async def _cancel(request: Invocation, wanted: arguments.Cancel) -> dict[str, int]:
    count = cancel_jobs(wanted.job)
    if not count:
        request.tell("No job is running.")
    return {"cancelled": count}


def _register(
    server: Server, name: str, kind: type[A], handler: Callable[[Invocation, A], Awaitable[object]]
) -> None:
    async def execute(params: types.ExecuteCommandParams) -> Any:
        request = Invocation(server, params.work_done_token)
        try:
            return msgspec.to_builtins(await handler(request, read_arguments(params, kind)))
        except Cancelled:
            raise JsonRpcException("Cancelled.", types.LSPErrorCodes.RequestCancelled) from None
        except (EvallockError, OSError) as error:
            message, server.last_error = error_for_editor(error, "Show the Last Error"), error
            # Some editors only log a failed request.
            server.editor.tell(message, types.MessageType.Error)
            misused = isinstance(error, UsageError)
            code = types.ErrorCodes.InvalidParams if misused else types.LSPErrorCodes.RequestFailed
            raise JsonRpcException(message, code) from None

    server.command(PREFIX + name)(execute)
