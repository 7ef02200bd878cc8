"""Asking a model for a reply. A provider's SDK is imported only when it is used."""

from importlib.util import find_spec
from pathlib import Path

from evallock.errors import EvallockError
from evallock.models.exchange import Provider
from evallock.project.schema import Model


def open_provider(model: Model, root: Path, timeout: float) -> Provider:
    if model.provider == "command":
        from evallock.models.command import Command

        return Command(model, root, timeout)
    if find_spec(model.provider) is None:
        raise EvallockError(
            f"the {model.provider} provider needs its SDK. Install evallock with the "
            f"[{model.provider}] extra, or run `pip install {model.provider}` beside it."
        )
    if model.provider == "openai":
        from evallock.models.openai_api import OpenAIProvider

        return OpenAIProvider(model, timeout)
    from evallock.models.anthropic_messages import AnthropicMessages

    return AnthropicMessages(model, timeout)
