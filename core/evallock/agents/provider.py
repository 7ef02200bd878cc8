"""An agent as a provider: the prompt starts it, and the diff of its workspace is the reply."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Condition, Event

from msgspec import structs

from evallock.agents.assignment import Assignment, assignment_for
from evallock.agents.changes import changes_between
from evallock.agents.confinement import Confinement
from evallock.agents.gateway.ledger import Ledger
from evallock.agents.gateway.server import Destination, Gateway
from evallock.agents.installation import Installation
from evallock.agents.privacy import Privacy
from evallock.agents.process import CannotStart
from evallock.agents.session import PLACEHOLDER, AgentSession
from evallock.agents.visible_test import running_tests
from evallock.agents.workspace import SampleFolders
from evallock.errors import Cancelled, MachineFault
from evallock.host.machine import Machine, remove_scratch
from evallock.models.client import Traffic
from evallock.models.command import command_words
from evallock.models.endpoint import Endpoint, decode_parameters
from evallock.models.exchange import Outage, ProviderFault, Reply, Request, Unusable
from evallock.models.steps import AgentWork
from evallock.project import Project
from evallock.project.agent_set_ups import SET_UPS
from evallock.project.schema import Model

# How a shell or the dynamic loader ends when the program cannot be run.
_NOT_RUN = (126, 127)
# No crash ends in one of these. The kernel sends the first when the machine is short of memory.
_KILLS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")


class Agent:
    def __init__(
        self, model: Model, project: Project, traffic: Traffic, reworded: Iterable[str] = ()
    ) -> None:
        """`reworded` are the prompt's files that differ from one request to another."""
        self._model, self._project, self._traffic = model, project, traffic
        self._endpoint = Endpoint.of(model) if model.api else None
        words = command_words(model)
        self._name = words[0]
        needed = SET_UPS[model.agent].programs if model.agent else {}
        self._installation = Installation(words, model.readable, project.root, needed)
        self._privacy = Privacy(project, (x for x in reworded if not self._is_passed_on(x, words)))
        self._privacy.refuse_any_of(self._installation.files)
        self._stop, self._idle, self._running = Event(), Condition(), 0
        # Grading may be on a cluster, or without a sandbox. An agent is neither.
        self._machine = Machine(sandbox=True, jobs=traffic.concurrency)

    def require_buildable(self, cases: Iterable[str]) -> None:
        """Before any request is paid for. If it raises, the agent is closed."""
        try:
            for case in (name for name in cases if self._project.case(name).repository):
                self._prepared(case)
        except BaseException:
            self.close()
            raise

    def complete(self, request: Request) -> Reply:
        ledger = Ledger(self._model.max_steps, self._model.max_total_tokens)
        try:
            with self._sample_folder() as folder:
                assignment, confinement = self._prepared(request.case)
                workspace = SampleFolders(self._machine, folder, assignment, request.text)
                with running_tests(self._machine, self._stop, assignment, workspace):
                    work = self._run(request, confinement, workspace, ledger)
                self._require_a_fair_try(work, ledger)
                self._machine.require_disk_space()
                changes = changes_between(
                    workspace.original, workspace.tree, assignment.is_editable, assignment.foreign
                )
        except CannotStart as error:
            raise self._unstartable(str(error)) from error
        except OSError as error:
            raise MachineFault(f"cannot run the agent: {error}. Check TMPDIR.") from error
        if not changes.reach_a_source and not self._model.api:
            self._require_a_start(work)
        work = structs.replace(work, changed_a_source=changes.reach_a_source)
        return _reply(changes.diff, work, ledger)

    def close(self) -> None:
        """Returns when no agent is left."""
        with self._idle:
            self._stop.set()
            self._idle.wait_for(lambda: not self._running)
        self._machine.close()

    def _is_passed_on(self, prompt_file: str, words: Sequence[str]) -> bool:
        """If so, the settings override what the agent may find of that prompt on disk."""
        is_system = prompt_file == self._project.settings.paths.system
        carriers = {"prompt", "prompt_file", "system_prompt" if is_system else "user_prompt"}
        texts = (*words, *self._model.env.values())
        return any(carriers.intersection(PLACEHOLDER.findall(text)) for text in texts)

    @contextmanager
    def _sample_folder(self) -> Iterator[Path]:
        with self._idle:
            if self._stop.is_set():
                raise Cancelled("stopped.")
            folder = Path(tempfile.mkdtemp(prefix="agent-", dir=self._machine.scratch))
            self._running += 1
        try:
            yield folder
        finally:
            remove_scratch(folder)
            with self._idle:
                self._running -= 1
                self._idle.notify_all()

    def _prepared(self, case: str) -> tuple[Assignment, Confinement]:
        machine, project = self._machine, self._project

        def prepare() -> tuple[Assignment, Confinement]:
            assignment = assignment_for(
                machine, self._stop, project, project.case(case), self._privacy.hidden()
            )
            parts = self._privacy, self._installation, assignment
            return assignment, Confinement(machine, project.root, *parts)

        return machine.once(("assignment", case), prepare)

    def _run(
        self, request: Request, confinement: Confinement, workspace: SampleFolders, ledger: Ledger
    ) -> AgentWork:
        model, gateway = self._model, None
        if model.api and self._endpoint:
            decode = decode_parameters(request)
            destination = Destination(model.api, self._endpoint, model.name, decode)
            gateway = Gateway(destination, self._traffic, ledger)
        seconds = model.max_seconds or self._traffic.timeout
        session = AgentSession(confinement, workspace, gateway, ledger, seconds, self._stop)
        env = {**model.env, "EVALLOCK_CASE": request.case, "EVALLOCK_MODEL": model.name}
        placeholders = {
            "prompt": request.text,
            "system_prompt": request.system,
            "user_prompt": structs.replace(request, system="").text,
            "model": model.name,
            "root": os.path.abspath(self._project.root),
        }
        with confinement.turn(self._stop):
            return asyncio.run(session.run(self._installation.command, env, placeholders))

    def _require_a_fair_try(self, work: AgentWork, ledger: Ledger) -> None:
        """Raises if what the agent left says nothing about the model."""
        if ledger.fatal:
            raise ledger.fatal
        for kill in (signal.Signals[name] for name in _KILLS):
            if work.ended_by == "exit" and work.exit_status in (-kill, 128 + kill):
                raise Outage(f"{self._name} was killed by {kill.name}, and not by evallock.")
        if self._model.api and not ledger.answers and not ledger.lost:
            self._require_a_start(work)
            refusal = work.steps[0].refusal if work.steps else ledger.last_refusal
            why = f" A request failed: {refusal.rstrip('.')}." if refusal else ""
            raise ProviderFault(
                f"{self._name} had no answer from the model.{why} "
                f"{work.ending}. Its output ends: {work.last_words or '(nothing)'}"
            )
        if ledger.fault:
            raise ledger.fault

    def _require_a_start(self, work: AgentWork) -> None:
        if work.has_failed and work.exit_status in _NOT_RUN:
            last_words = work.last_words or "(nothing)"
            raise self._unstartable(f"it exited with {work.exit_status}: {last_words}")

    def _unstartable(self, why: str) -> Unusable:
        return Unusable(
            f"cannot start {self._name} in the sandbox: {why.rstrip('.')}. "
            "Check `command`, and list under `readable` any folder that it needs."
        )


def _reply(diff: str, work: AgentWork, ledger: Ledger) -> Reply:
    return Reply(
        reply=diff,
        model_id_reported=_all_of(answer.model for answer in ledger.answers),
        fingerprint=_all_of(answer.fingerprint for answer in ledger.answers),
        finish_reason=work.ended_by,
        truncated=any(answer.is_truncated for answer in ledger.answers),
        agent=work,
    ).charged(ledger.charges)


def _all_of(names: Iterable[str | None]) -> str | None:
    """A model that changes within a sample must not pass for either."""
    return ", ".join(sorted(set(filter(None, names)))) or None
