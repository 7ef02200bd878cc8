"""Reading evallock.toml."""

import json

from msgspec import structs

from evallock.project.document import Document, near_miss, unknown_keys
from evallock.project.findings import Finding
from evallock.project.paths import inside_project
from evallock.project.root import SETTINGS_FILE
from evallock.project.schema import Paths, Settings
from evallock.project.snapshot import Snapshot


def read_settings(snapshot: Snapshot) -> tuple[Settings | None, list[Finding]]:
    """The settings, or None where the file is absent or too broken to use."""
    document = Document(snapshot, SETTINGS_FILE, "bad-settings")
    value = document.parse_toml()
    settings = None if value is None else document.convert(value, Settings)
    if value is None or settings is None:
        return None, document.problems
    for where, known in unknown_keys(value, settings):
        if meant := near_miss(str(where[-1]), known):
            document.report_misspelt(where, meant)
        else:
            advice = f"Remove it, or use one of: {', '.join(known)}." if known else "Remove it."
            document.report(where, f"unknown key `{where[-1]}`", advice, key=True)
    _check_model(document, settings)
    check_decode(document, settings)
    settings = _with_normal_paths(document, settings)
    return (None if document.problems else settings), document.problems


def _check_model(document: Document, settings: Settings) -> None:
    if settings.model is None:
        return
    needed = "command" if settings.model.provider == "command" else "name"
    if not getattr(settings.model, needed):
        message = f"the provider `{settings.model.provider}` needs `{needed}`"
        document.report(("model",), message, "Add it to [model].")


def check_decode(document: Document, settings: Settings) -> None:
    for name, value in settings.decode.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            message = f"`decode.{name}` has no JSON form, so it cannot be sent or locked"
            document.report(("decode", name), message, "Use a finite number or a string.")


def _with_normal_paths(document: Document, settings: Settings) -> Settings:
    places = structs.asdict(settings.paths)
    written = [(("paths", name), path) for name, path in places.items()]
    written += [(("lock", "include"), glob) for glob in settings.lock.include]
    for where, path in written:
        if inside_project(path) is None:
            document.report(where, f"{path} leaves the project", "Use a path below its root.")
    normal = {name: inside_project(path) or path for name, path in places.items()}
    return structs.replace(settings, paths=Paths(**normal))
