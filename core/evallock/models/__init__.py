"""Asking a model for a reply. The HTTP library is imported only when it is used."""

from pathlib import Path

from evallock.models.exchange import Provider
from evallock.project.schema import Model


def open_provider(model: Model, root: Path, timeout: float) -> Provider:
    if model.provider == "command":
        from evallock.models.command import CommandModel

        return CommandModel(model, root, timeout)
    from evallock.models.served import ServedModel

    return ServedModel(model, timeout)
