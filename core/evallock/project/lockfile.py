"""Reading the lock, whether evallock or a person wrote it."""

import re
from typing import Any

import msgspec
from msgspec import Struct, structs

from evallock.project.document import Document
from evallock.project.findings import Finding
from evallock.project.schema import Limits, Model, NamedModel, Settings, Toolchain
from evallock.project.settings import check_decode
from evallock.project.snapshot import Snapshot

LOCK_VERSION = 1
CONFLICT_START = re.compile(r"^<{7,}(?: .*)?$", re.MULTILINE)
_SANITIZER_ALIASES = {
    "asan": "address",
    "ubsan": "undefined",
    "undefinedbehavior": "undefined",
    "lsan": "leak",
    "tsan": "thread",
    "msan": "memory",
}


class LockedToolchain(Struct, frozen=True):
    cc: str | None = None
    cc_banner: str | None = None
    std: str | int | None = None
    sanitizers: str | tuple[str, ...] | bool | None = None

    def as_settings(self) -> dict[str, Any]:
        """The values that the lock has, spelt as in evallock.toml."""
        values: dict[str, Any] = {}
        if self.cc:
            values["cc"] = self.cc
        if self.std:
            std = str(self.std).lower().removeprefix("-std=")
            values["std"] = f"c++{std}" if std.isdecimal() else std
        if self.sanitizers is not None:
            values["sanitizers"] = _sanitizer_names(self.sanitizers)
        return values


def _sanitizer_names(written: str | tuple[str, ...] | bool) -> tuple[str, ...]:
    """People write names, short names, or the compiler's flags, in a list or in one string."""
    if isinstance(written, bool):
        return Toolchain().sanitizers if written else ()
    text = (written if isinstance(written, str) else " ".join(written)).lower()
    text = re.sub(r"(?<!\S)-(?:fsanitize=|\S+)", "", text)
    words = (word.removesuffix("sanitizer") for word in re.findall(r"[\w-]+", text))
    names = (_SANITIZER_ALIASES.get(word, word) for word in words)
    return tuple(dict.fromkeys(name for name in names if name not in ("none", "off", "and")))


class LockedSettings(Struct, frozen=True):
    model: Model | None = None
    limits: Limits = Limits()
    models: dict[str, NamedModel] = {}

    @classmethod
    def of(cls, settings: Settings) -> "LockedSettings":
        models = {name: model.without_prices() for name, model in settings.models.items()}
        return cls(settings.model and settings.model.without_prices(), settings.limits, models)

    def as_json(self) -> dict[str, Any]:
        """A lock has no `models` until the project does, so older locks keep their bytes."""
        tables = msgspec.to_builtins(self)
        return {key: table for key, table in tables.items() if table or key != "models"}


class Lock(Struct, frozen=True):
    """A key that a hand-written lock lacks is None, and is not checked."""

    prompt_template_sha256: str | None = None
    system_prompt_sha256: str | None = None
    golden_manifest_sha256: str | None = None
    decode: dict[str, Any] | None = None
    model_id_reported: str | None = None
    baseline_run_id: str | int | None = None
    grader_version: str | int | float | None = None
    toolchain: LockedToolchain = LockedToolchain()
    lock_version: int | None = None
    files: dict[str, str] | None = None
    # Those of `files` that are hashed as stored.
    byte_exact: frozenset[str] = frozenset()
    settings: LockedSettings | None = None
    # By absolute path: the folders and files outside the project that cases' options name.
    outside: dict[str, str] = {}


def locked_banner(lock: Lock | None, toolchain: Toolchain) -> str | None:
    """The version of this toolchain's compiler, if the lock has it."""
    locked = (lock or Lock()).toolchain
    return ((locked.cc_banner or "").strip() or None) if locked.cc == toolchain.cc else None


def read_lock(snapshot: Snapshot, path: str) -> tuple[Lock | None, list[Finding]]:
    """The lock, or None where it is absent or broken."""
    document = Document(snapshot, path, "bad-lock")
    text = document.text or ""
    if "<<<<<<<" in text and (conflict := CONFLICT_START.search(text)):
        line = text.count("\n", 0, conflict.start()) + 1
        advice = "Resolve the other files, then run `evallock lock`."
        document.report_at(line, 1, "the lock has a merge conflict", advice)
        return None, document.problems
    value = document.parse_json()
    if document.text is None or document.problems:
        advice = "Mend it, or delete it and run `evallock lock`."
        return None, [structs.replace(found, advice=advice) for found in document.problems]
    version = value.get("lock_version") if isinstance(value, dict) else None
    if isinstance(version, int) and version > LOCK_VERSION:
        message = f"this lock has format {version}, and this evallock reads up to {LOCK_VERSION}"
        document.report(("lock_version",), message, "Upgrade evallock.")
        return None, document.problems
    if isinstance(value, dict):  # A person writes null for what is not known yet.
        value = {key: member for key, member in value.items() if member is not None}
    lock = document.convert(value, Lock)
    document.report_repeated_keys("warning")
    return lock, document.problems


def settings_in_lock(snapshot: Snapshot, path: str, lock: Lock) -> tuple[Settings, list[Finding]]:
    """The settings of a project that has no evallock.toml."""
    document = Document(snapshot, path, "bad-lock")
    value = {"decode": lock.decode or {}, "toolchain": lock.toolchain.as_settings()}
    settings = document.convert(value, Settings) or Settings()
    check_decode(document, settings)
    return settings, document.problems
