"""What a run keeps of how an agent came to its diff."""

from typing import Literal

from msgspec import Struct

_QUOTED_CHARACTERS = 600


class Turn(Struct, frozen=True):
    """`role` is system, user, assistant or tool."""

    role: str
    text: str


class Call(Struct, frozen=True):
    """A tool that the model asked the agent to run."""

    name: str
    arguments: str


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One request to the model, and its answer."""

    # What the request held that the conversation so far did not.
    sent: tuple[Turn, ...] = ()
    said: str = ""
    calls: tuple[Call, ...] = ()
    model: str | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    # The parameters and provider-side tools that the gateway took out of the request.
    removed: tuple[str, ...] = ()
    # Why there is no answer, where the gateway or the provider refused the request.
    refusal: str | None = None


Ending = Literal["exit", "steps", "tokens", "time", "memory", "processes"]


class AgentWork(Struct, frozen=True, kw_only=True):
    # `exit` where the agent ended by itself, and otherwise the limit that stopped it.
    ended_by: Ending
    exit_status: int
    steps: tuple[Step, ...] = ()
    # The end of what it printed.
    output: str = ""
    sandbox: str = ""
    # How it named itself to the gateway, such as `claude-cli/2.1.358`.
    version: str = ""
    changed_a_source: bool = True
    # It had an `api`, and sent no request. Only a run of release 0.1 has such a sample.
    ignored_the_model: bool = False
    # The hidden files that its steps or its output quoted, before those lines were withheld.
    quoted_files: tuple[str, ...] = ()

    @property
    def has_failed(self) -> bool:
        return self.ended_by == "exit" and self.exit_status != 0

    @property
    def ending(self) -> str:
        if self.ended_by == "exit":
            return f"It exited with status {self.exit_status}"
        return f"Its limit on {self.ended_by} stopped it"

    @property
    def last_words(self) -> str:
        return " ".join(self.output.split())[-_QUOTED_CHARACTERS:]
