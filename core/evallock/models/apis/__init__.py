"""The one reader of each provider's API, for a model's requests and an agent's alike.

A stream is first joined into the body that would have come in one piece, so both read the same.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from evallock.models.apis import chat, messages, responses
from evallock.models.apis.heard import Heard, Stage
from evallock.models.apis.loose_json import Json


class Api(NamedTuple):
    # What follows the provider's address.
    route: str
    stage_of: Callable[[Json], Stage]
    # None for a stream that broke off.
    join: Callable[[Sequence[Json]], Json | None]
    read: Callable[[Json], Heard]


CHAT = Api("/chat/completions", chat.stage_of, chat.join, chat.read)
RESPONSES = Api("/responses", responses.stage_of, responses.join, responses.read)
MESSAGES = Api("/v1/messages", messages.stage_of, messages.join, messages.read)
