"""Reading the lock, whether evallock or a person wrote it."""

import re
from typing import Any

from msgspec import Struct

from evallock.findings import Finding
from evallock.project.document import Document
from evallock.project.schema import Limits, Model, Settings
from evallock.project.snapshot import Snapshot

LOCK_VERSION = 1
CONFLICT_START = re.compile(r"^<{7,}(?: .*)?$", re.MULTILINE)
_SANITIZER_ALIASES = {"asan": "address", "ubsan": "undefined", "tsan": "thread", "lsan": "leak"}


class LockedToolchain(Struct, frozen=True):
    cc: str | None = None
    cc_banner: str | None = None
    std: str | None = None
    sanitizers: str | tuple[str, ...] | None = None

    def as_settings(self) -> dict[str, Any]:
        """The values that the lock has, spelt as in evallock.toml."""
        names = self.sanitizers
        if isinstance(names, str):
            names = tuple(re.findall(r"\w+", names.removeprefix("-fsanitize=")))
        if names is not None:
            names = tuple(_SANITIZER_ALIASES.get(name.lower(), name) for name in names)
        values = {"cc": self.cc, "std": self.std, "sanitizers": names}
        return {key: value for key, value in values.items() if value is not None}


class LockedSettings(Struct, frozen=True):
    model: Model | None = None
    limits: Limits = Limits()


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
    settings: LockedSettings | None = None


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
        return None, document.problems
    version = value.get("lock_version") if isinstance(value, dict) else None
    if isinstance(version, int) and version > LOCK_VERSION:
        message = f"this lock has format {version}, and this evallock reads up to {LOCK_VERSION}"
        document.report(("lock_version",), message, "Upgrade evallock.")
        return None, document.problems
    return document.convert(value, Lock), document.problems


def settings_in_lock(snapshot: Snapshot, path: str, lock: Lock) -> tuple[Settings, list[Finding]]:
    """The settings of a project that has no evallock.toml."""
    document = Document(snapshot, path, "bad-lock")
    value = {"decode": lock.decode or {}, "toolchain": lock.toolchain.as_settings()}
    return document.convert(value, Settings) or Settings(), document.problems
