"""One run of an agent, with its gateway, until it ends or meets a limit."""

import asyncio
import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from threading import Event, Thread

from evallock.agents.confinement import Confinement
from evallock.agents.gateway.ledger import Ledger
from evallock.agents.gateway.server import Gateway
from evallock.agents.process import AgentProcess, CannotStart
from evallock.agents.switchboard import answer_calls
from evallock.agents.workspace import SampleFolders
from evallock.errors import Cancelled
from evallock.models.steps import AgentWork, Ending

_TICK_SECONDS = 0.05
# For an agent that is refused a request at its limit to save what it has.
_GRACE_SECONDS = 5
PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")


@dataclass(frozen=True)
class AgentSession:
    confinement: Confinement
    workspace: SampleFolders
    gateway: Gateway | None
    ledger: Ledger
    seconds: float
    stop: Event

    async def run(
        self, words: Sequence[str], env: Mapping[str, str], placeholders: Mapping[str, str]
    ) -> AgentWork:
        async with AsyncExitStack() as stack:
            listener, port = None, self.confinement.private_port
            if port is None and self.gateway:
                listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                port = listener.getsockname()[1]
            process = self._start(words, env, placeholders, port)
            stack.callback(process.end)
            way_out = await process.way_out()
            if self.confinement.private_port:
                listener = stack.enter_context(socket.socket(fileno=way_out))
            else:
                own = self.workspace.writable.resolve()
                Thread(target=answer_calls, args=(way_out, port, own), daemon=True).start()
            if listener and self.gateway:
                await stack.enter_async_context(self.gateway.serving(listener))
            elif listener:
                listener.close()
            ended_by = await self._watch(process)
            self.ledger.is_closed = process.status is None
            status = process.end()
            if process.complaint:
                raise CannotStart(process.complaint)
            # An answer that the agent did not wait for is paid for all the same.
            while self.ledger.waiting and not self.ledger.fault:
                await self._tick()
        return AgentWork(
            ended_by=ended_by,
            exit_status=status,
            steps=tuple(self.ledger.steps),
            output=process.output,
            sandbox=self.confinement.kind,
            version=self.ledger.agent_version,
        )

    def _start(
        self,
        words: Sequence[str],
        env: Mapping[str, str],
        placeholders: Mapping[str, str],
        port: int | None,
    ) -> AgentProcess:
        workspace, gateway = self.workspace, self.gateway
        values = {**placeholders, "prompt_file": str(workspace.prompt_file)}
        values |= {"base_url": gateway.address(port)} if gateway and port else {}
        fill = partial(PLACEHOLDER.sub, lambda name: values.get(name[1], name[0]))
        env = {
            **self.confinement.environment(workspace),
            **{name: fill(value) for name, value in env.items()},
            **(gateway.environment(port) if gateway and port else {}),
        }
        command = partial(self.confinement.command, list(map(fill, words)), workspace)
        return AgentProcess(command, workspace.tree, env, workspace.prompt_file)

    async def _watch(self, process: AgentProcess) -> Ending:
        ledger, allowed = self.ledger, self.seconds
        while process.status is None and not ledger.fatal:
            if ledger.exhausted:
                allowed = min(allowed, process.seconds + _GRACE_SECONDS)
            if limit := process.exceeded(allowed, is_waiting=ledger.waiting > 0):
                return ledger.exhausted or limit
            await self._tick()
        return ledger.exhausted or "exit"

    async def _tick(self) -> None:
        if self.stop.is_set():
            raise Cancelled("stopped.")
        await asyncio.sleep(_TICK_SECONDS)
