"""Forwards only what is known to stay between the agent and the model, at every depth.

Providers keep adding parameters, tools and blocks that search the web, call other servers, fall
back to other models or recall stored state.
"""

import re
from collections.abc import Container
from typing import Any

from evallock.models.apis import CHAT, MESSAGES, RESPONSES, Api
from evallock.models.apis.loose_json import Json, at, objects, string


def _names(*lists: str) -> frozenset[str]:
    return frozenset(" ".join(lists).split())


_COMMON = (
    "model stream temperature top_p top_k tools tool_choice parallel_tool_calls metadata user "
    "service_tier"
)
_OPENAI = (
    "stream_options store top_logprobs safety_identifier prompt_cache_key prompt_cache_options "
    "prompt_cache_retention reasoning"
)
_PARAMETERS = {
    CHAT: _names(
        _COMMON,
        _OPENAI,
        "messages max_tokens max_completion_tokens n stop seed logprobs logit_bias functions",
        "frequency_penalty presence_penalty function_call response_format reasoning_effort",
        "verbosity prediction thinking min_p repetition_penalty repeat_penalty",
        "chat_template_kwargs",
    ),
    RESPONSES: _names(
        _COMMON,
        _OPENAI,
        "input instructions max_output_tokens max_tool_calls include text truncation",
        "previous_response_id context_management",
    ),
    MESSAGES: _names(
        _COMMON,
        "messages system max_tokens stop_sequences thinking output_config output_format",
        "cache_control context_management compaction",
    ),
}
# The parameters that hold parts: messages, their blocks, and choices among tools and edits.
_MADE_OF_PARTS = (
    "messages",
    "input",
    "system",
    "instructions",
    "tool_choice",
    "context_management",
)
_PART = re.compile(
    r"message|(?:input_|output_|summary_|reasoning_)?text|refusal|(?:redacted_)?thinking|reasoning"
    r"|(?:input_)?(?:image|file|audio)|image_url|document|search_result|base64|content|url"
    r"|tool_(?:use|result|reference|addition|removal|definition)|additional_tools"
    r"|(?:function|custom_tool|local_shell|shell|apply_patch)_call(?:_output)?|local"
    r"|tool_search_(?:call|output)|item_reference|configuration_update|agent_message"
    r"|encrypted_content|compaction(?:_trigger|_summary)?|compact_\d+|clear_(?:thinking|tool_uses)_\d+"
    r"|auto|any|none|tool|allowed_tools|function|custom|shell|local_shell|apply_patch"
)
# The keys of a part that hold further parts.
_INNER = _names(
    "content output summary source image_url file input_audio tool_calls function function_call",
    "custom tool tool_changes allowed_tools environment edits",
)
# Those that hold text, settings or the agent's own data, on which no provider acts.
_DATA = _names(
    "type role id name namespace index status phase text refusal data media_type format detail url",
    "file_url file_data filename title context citations annotations logprobs cache_control",
    "prompt_cache_breakpoint clear_at output_config input arguments action operation caller",
    "call_id tool_call_id tool_use_id tool_name is_error stdout stderr outcome max_output_length",
    "execution thinking thinking_blocks signature encrypted_content reasoning reasoning_content",
    "reasoning_details extra_content provider_specific_fields author recipient mode",
    "disable_parallel_tool_use trigger keep clear_at_least clear_tool_inputs exclude_tools",
    "instructions pause_after_compaction compact_threshold",
)
# Tools that the agent runs itself, in its sandbox. The provider would run any other.
_OWN_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(?:bash|text_editor|memory|wait)_\d+"
)
_TOOL_KEYS = _names(
    "type name description parameters input_schema output_schema input_examples strict format",
    "function custom tools execution environment cache_control defer_loading",
    "eager_input_streaming max_characters max_wait_seconds",
)
_ADDRESSES = ("url", "image_url", "file_url")
_NOT_INLINE = "A request may not refer to what the provider stores. Send it inline."


class Refused(Exception):
    """The request is not forwarded. The message goes to the agent."""


class Screen:
    """For one request. `own_ids` are those of the answers that this sample has had."""

    def __init__(self, own_ids: Container[str]) -> None:
        self._own_ids = own_ids
        self.removed: list[str] = []
        self._kept_tools: list[Json] = []
        self._removed_tools: list[Json] = []

    def passed(self, api: Api, request: Json) -> Json:
        body = self._known(request, _PARAMETERS[api], "")
        if earlier := body.get("previous_response_id"):
            self._require_own(earlier)
        for item in objects(body, "input"):
            # A reference may leave out its type, or be reasoning without its content.
            is_hollow = not item.get("encrypted_content") and not item.get("content")
            is_bare = not item.get("type") and "role" not in item
            if is_bare or (item.get("type") == "reasoning" and is_hollow and item.get("id")):
                self._require_own(item.get("id"))
        had_tools = bool(body.get("tools"))
        if had_tools:
            body["tools"] = self._tools(body)
        for key in _MADE_OF_PARTS:
            if body.get(key) is not None and (parts := self._parts(body.pop(key))) is not None:
                body[key] = parts
        if had_tools and not body["tools"]:
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                body.pop(key, None)
        self._mend_tools(body)
        return body

    def _parts(self, value: Any) -> Any:
        """None for one that is taken out."""
        if isinstance(value, list):
            return [part for part in map(self._parts, value) if part is not None]
        return self._part(value) if isinstance(value, dict) else value

    def _part(self, part: Json) -> Json | None:
        self._require_inline(part)
        kind = part.get("type")
        if kind is not None and not _PART.fullmatch(str(kind)):
            self.removed.append(f"part {kind}")
            return None
        kept = self._known(part, {*_DATA, *_INNER, "tools", "definition"}, "part.")
        inner = {key: self._parts(kept[key]) for key in _INNER & kept.keys() if kept[key]}
        if kept.get("definition"):
            inner["definition"] = self._tool(kept["definition"])
        if kept.get("tools"):
            kept["tools"] = self._tools(kept)
        # A part that has lost its substance would make the provider reject the request.
        is_emptied = inner.get("content") == [] and "role" in kept and "tool_calls" not in kept
        return None if is_emptied or None in inner.values() else kept | inner

    def _require_inline(self, part: Json) -> None:
        if part.get("file_id") or part.get("container_id"):
            raise Refused(_NOT_INLINE)
        if part.get("type") == "item_reference":
            self._require_own(part.get("id"))
        addresses = [string(part, key) for key in _ADDRESSES]
        # Some servers take an address in place of a file's or a sound's content.
        content = string(part, "file_data") or ("" if part.get("type") else string(part, "data"))
        is_remote = re.match(r"\s*\w+://", content)
        if is_remote or any(x and not x.startswith("data:") for x in addresses):
            raise Refused("The provider may not fetch a URL. Send the content as a data: URL.")

    def _require_own(self, id_: object) -> None:
        if not isinstance(id_, str) or id_ not in self._own_ids:
            raise Refused("A request may refer only to answers that this same sample has had.")

    def _tools(self, holder: Json) -> list[Json]:
        if not isinstance(holder["tools"], list):
            raise Refused("`tools` must be a list.")
        return [tool for tool in map(self._tool, holder["tools"]) if tool is not None]

    def _tool(self, tool: Any) -> Json | None:
        if not isinstance(tool, dict) or not _runs_in_sandbox(tool):
            self.removed.append(f"tool {at(tool, 'type')}")
            self._removed_tools += [tool] if isinstance(tool, dict) else []
            return None
        kept = self._known(tool, _TOOL_KEYS, "tool.")
        if kept.get("tools"):
            kept["tools"] = self._tools(kept)
        self._kept_tools.append(kept)
        return kept

    def _mend_tools(self, body: Json) -> None:
        """Providers reject a request that still counts on a tool which was taken out."""
        if any(string(tool, "type").startswith("tool_search") for tool in self._removed_tools):
            for tool in self._kept_tools:
                tool.pop("defer_loading", None)
        chosen = at(body, "tool_choice", "name")
        if chosen and any(tool.get("name") == chosen for tool in self._removed_tools):
            del body["tool_choice"]

    def _known(self, table: Json, keys: Container[str], where: str) -> Json:
        self.removed += [f"{where}{key}" for key in table if key not in keys]
        return {key: value for key, value in table.items() if key in keys}


def _runs_in_sandbox(tool: Json) -> bool:
    kind = tool.get("type")
    if kind is None:
        return "name" in tool
    if kind == "shell":
        return not tool.get("environment") or at(tool, "environment", "type") == "local"
    if kind == "tool_search":
        return tool.get("execution") == "client"
    return bool(_OWN_TOOL.fullmatch(str(kind)))
