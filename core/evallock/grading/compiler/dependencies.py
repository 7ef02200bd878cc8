"""Learning from the compiler which files it read."""

import os
import posixpath
import re
from pathlib import Path


def dependency_flags(product: Path) -> list[str]:
    return ["-MD", "-MF", f"{product}.d", "-MT", "unit"]


def read_dependencies(product: Path) -> set[str]:
    """Project files come as relative paths, and all others as absolute ones."""
    rule = os.fsdecode(Path(f"{product}.d").read_bytes()).removeprefix("unit:")
    words = re.findall(r"(?:\\ |\S)+", rule.replace("\\\n", " "))
    names = {re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words} - {"-", "<stdin>"}
    return {name if os.path.isabs(name) else posixpath.normpath(name) for name in names}
