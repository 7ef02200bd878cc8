"""The agent's `run-visible-tests`. The grader does the work, on a copy of the workspace."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Lock

from evallock.agents.assignment import Assignment
from evallock.agents.changes import changed_files
from evallock.agents.workspace import SampleFolders
from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.grading.rehearsal import rehearse
from evallock.grading.tools import TRUSTED_SECONDS, EitherStop, open_tools
from evallock.host.calls import CallAnswer, ProgramCall
from evallock.host.machine import Machine, remove_scratch
from evallock.host.processes import Finished


@contextmanager
def running_tests(
    machine: Machine, stop: Event, assignment: Assignment, workspace: SampleFolders
) -> Iterator[None]:
    """A fault of the machine is raised when the block ends, and is no failure of the agent."""
    own_stop, one_at_a_time = EitherStop(stop), Lock()

    public = assignment.rehearsal._replace(author=str(workspace.writable))

    def answer(call: ProgramCall) -> CallAnswer:
        copy = Path(tempfile.mkdtemp(dir=machine.scratch))
        try:
            with one_at_a_time:
                if not (done := _copy(machine, own_stop, assignment, workspace, copy)).ok:
                    return CallAnswer(1, f"The workspace cannot be read.\n{done.stderr}")
                changes = changed_files(
                    workspace.original, copy / "tree", assignment.is_editable, assignment.foreign
                )
                result = rehearse(machine, own_stop, public, changes, call.words[1:])
        except Cancelled:
            return CallAnswer(1)
        except MachineFault:
            raise
        except EvallockError as error:
            return CallAnswer(1, f"{error}\n")
        finally:
            remove_scratch(copy)
        return CallAnswer(int(not result.has_passed), stdout=f"{result.text}\n")

    with workspace.desk.answering(answer):
        try:
            yield
        finally:
            own_stop.set()


def _copy(
    machine: Machine, stop: Event, assignment: Assignment, workspace: SampleFolders, folder: Path
) -> Finished:
    """In a sandbox, since the agent is still at work, and could swap a folder for a link."""
    bundle = assignment.rehearsal.bundle
    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        command = ["cp", "-RP", str(workspace.tree), str(folder / "tree")]
        return tools.run_tool(
            command, folder, readable=[workspace.writable], seconds=TRUSTED_SECONDS
        )
