"""Reading evallock.toml."""

import json
from typing import Any

from msgspec import structs

from evallock.project.agent_set_ups import SET_UPS, spelt_out
from evallock.project.document import Document, near_miss, unknown_keys
from evallock.project.findings import Finding
from evallock.project.paths import inside_project
from evallock.project.root import SETTINGS_FILE
from evallock.project.schema import AGENT_KEYS, Model, NamedModel, Paths, Settings
from evallock.project.snapshot import Snapshot


def read_settings(snapshot: Snapshot) -> tuple[Settings | None, list[Finding]]:
    """The settings, or None where the file is absent or too broken to use."""
    document = Document(snapshot, SETTINGS_FILE, "bad-settings")
    value = document.parse_toml()
    if value is not None:
        _check_named_models(document, value.get("models"))
    settings = None if value is None or document.problems else document.convert(value, Settings)
    if value is None or settings is None:
        return None, document.problems
    for where, known in unknown_keys(value, settings):
        if meant := near_miss(str(where[-1]), known):
            document.report_misspelt(where, meant)
        else:
            advice = f"Remove it, or use one of: {', '.join(known)}." if known else "Remove it."
            document.report(where, f"unknown key `{where[-1]}`", advice, key=True)
    if settings.model:
        _check_model(document, settings.model, ("model",))
    for name, model in settings.models.items():
        _check_model(document, model, ("models", name))
        _check_parameters(document, model.decode or {}, ("models", name, "decode"))
    check_decode(document, settings)
    settings = structs.replace(
        _with_normal_paths(document, settings),
        model=settings.model and spelt_out(settings.model),
        models={name: spelt_out(model) for name, model in settings.models.items()},
    )
    return (None if document.problems else settings), document.problems


def _check_named_models(document: Document, tables: object) -> None:
    """One at a time, because an error from converting them all does not say which it is in."""
    for name, table in tables.items() if isinstance(tables, dict) else ():
        inner = next(iter(table), "") if isinstance(table, dict) else ""
        if inner[:1].isdigit() and isinstance(table[inner], dict):
            advice = f'Quote a name that has a dot: [models."{name}.{inner}"].'
            document.report(("models", name), f"`models.{name}` holds another table", advice)
        else:
            document.convert(table, NamedModel, ("models", name))


def _check_model(document: Document, model: Model, where: tuple[str, ...]) -> None:
    if model.agent and model.provider == "agent":
        _check_set_up(document, model, SET_UPS[model.agent].apis, where)
        return
    needed = "command" if model.provider in ("command", "agent") else "name"
    if not getattr(model, needed):
        message = f"the provider `{model.provider}` needs `{needed}`"
        other = ', or choose a set-up such as `agent = "codex"`' * (model.provider == "agent")
        document.report(where, message, f"Add it to [{'.'.join(where)}]{other}.")
    if model.provider != "agent":
        for key in AGENT_KEYS:
            if getattr(model, key) != getattr(Model(model.provider), key):
                advice = 'Remove it, or set `provider = "agent"`.'
                document.report((*where, key), f"only an agent has `{key}`", advice, key=True)
    elif model.api and not model.name:
        advice = "Add the model that the gateway is to ask for."
        document.report((*where, "api"), "an agent with `api` needs `name`", advice, key=True)
    elif not model.api and (model.base_url or model.api_key_env):
        advice = 'Add `api = "openai"` or `api = "anthropic"`.'
        document.report(where, "without `api`, an agent cannot reach its model", advice)


def _check_set_up(
    document: Document, model: Model, apis: tuple[str, ...], where: tuple[str, ...]
) -> None:
    if model.command:
        advice = "Remove one of the two."
        document.report((*where, "command"), "`agent` sets `command` itself", advice, key=True)
    if model.api and model.api not in apis:
        message = f"{model.agent} speaks only the `{apis[0]}` API"
        document.report((*where, "api"), message, "Remove `api`.")
    if not model.name:
        advice = "Add the model that the gateway is to ask for."
        document.report((*where, "agent"), f"{model.agent} needs `name`", advice, key=True)


def check_decode(document: Document, settings: Settings) -> None:
    _check_parameters(document, settings.decode, ("decode",))


def _check_parameters(document: Document, decode: dict[str, Any], where: tuple[str, ...]) -> None:
    for name, value in decode.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            message = f"`{'.'.join(where)}.{name}` has no JSON form, so it cannot be sent or locked"
            document.report((*where, name), message, "Use a finite number or a string.")


def _with_normal_paths(document: Document, settings: Settings) -> Settings:
    places = structs.asdict(settings.paths)
    written = [(("paths", name), path) for name, path in places.items()]
    written += [(("lock", "include"), glob) for glob in settings.lock.include]
    for where, path in written:
        if inside_project(path) is None:
            document.report(where, f"{path} leaves the project", "Use a path below its root.")
    normal = {name: inside_project(path) or path for name, path in places.items()}
    return structs.replace(settings, paths=Paths(**normal))
