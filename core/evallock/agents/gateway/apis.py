"""The three APIs that the gateway speaks, and the parameters that an agent may set in each."""

from typing import NamedTuple

from evallock.agents.gateway.answers import Heard, HeardChat, HeardMessage, HeardResponse

# Only what is known to stay between the agent and the model. Providers keep adding parameters
# that search the web, call other servers, fall back to other models or recall stored state.
_COMMON = (
    "model stream temperature top_p top_k tools tool_choice parallel_tool_calls metadata user "
    "service_tier"
)
_OPENAI = (
    "stream_options store top_logprobs safety_identifier prompt_cache_key prompt_cache_options "
    "prompt_cache_retention reasoning"
)
_CHAT = (
    "messages max_tokens max_completion_tokens n stop seed logprobs logit_bias frequency_penalty "
    "presence_penalty functions function_call response_format reasoning_effort verbosity "
    "prediction thinking min_p repetition_penalty repeat_penalty chat_template_kwargs"
)
_RESPONSES = (
    "input instructions max_output_tokens max_tool_calls include text truncation "
    "previous_response_id context_management"
)
_MESSAGES = (
    "messages system max_tokens stop_sequences thinking output_config output_format "
    "cache_control context_management"
)


class Api(NamedTuple):
    # The gateway's path, and what follows the provider's address.
    route: str
    upstream: str
    parameters: frozenset[str]
    heard: type[Heard]


def _names(*lists: str) -> frozenset[str]:
    return frozenset(" ".join(lists).split())


CHAT = Api("/v1/chat/completions", "/chat/completions", _names(_COMMON, _OPENAI, _CHAT), HeardChat)
RESPONSES = Api("/v1/responses", "/responses", _names(_COMMON, _OPENAI, _RESPONSES), HeardResponse)
MESSAGES = Api("/v1/messages", "/v1/messages", _names(_COMMON, _MESSAGES), HeardMessage)
APIS = {"openai": (CHAT, RESPONSES), "anthropic": (MESSAGES,)}
