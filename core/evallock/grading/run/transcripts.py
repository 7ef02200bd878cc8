"""Making the output of tools readable: project paths, named frames, a bounded length."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from evallock.grading.building.piped_source import RENAMED
from evallock.grading.building.tools import Tools
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import Location

_LONGEST = 6000
_MOST_LOCATIONS = 8
_MOST_FRAMES = 200
_SCRATCH_PATH = lazy_pattern(r"/[^\n:()]*?/build-\w{8}/tree/|(?<![\w./])(?:\./)+")
_OBJECT_PATH = lazy_pattern(r"/[^\n:()]*?/(?=unit\.o\b)")
_RAW_FRAME = lazy_pattern(
    r"^ +#(?P<depth>\d+) .*?\((?P<module>[^()]+)\+(?P<offset>0x\w+)\).*\n", re.M
)
_PLUMBING = lazy_pattern(
    r"__wrap_main|__libc_|_start|fail_assertion|__assert_fail|__sanitizer_print"
)


def without_scratch_paths(text: str) -> str:
    """Also with the test's names as it wrote them."""
    return _OBJECT_PATH.sub("", _SCRATCH_PATH.sub("", text)).replace(RENAMED, "")


def with_named_frames(tools: Tools, binary: Path, report: str) -> str:
    """Replace a sanitizer's raw addresses with functions and lines. Library frames are dropped."""

    def is_ours(frame: re.Match[str]) -> bool:
        return frame["module"] in (str(binary), binary.name)

    offsets = list(dict.fromkeys(f["offset"] for f in _RAW_FRAME.finditer(report) if is_ours(f)))
    addr2line = tools.compiler.tools.get("addr2line")
    if not offsets or addr2line is None:
        return report
    command = [addr2line, "-Cf", "-e", str(binary), *offsets[:_MOST_FRAMES]]
    lines = tools.run_tool(command, tools.new_folder("frames"), readable=[binary]).stdout.split(
        "\n"
    )
    names = dict(zip(offsets, zip(lines[::2], lines[1::2], strict=False), strict=False))

    def named(frame: re.Match[str]) -> str:
        function, place = names.get(frame["offset"], ("", "??")) if is_ours(frame) else ("", "??")
        if "??" in place or place.endswith("?") or _PLUMBING.search(function):
            return ""
        return f"    at {place.partition(' (discriminator')[0]} in {function[:120]}\n"

    return _RAW_FRAME.sub(named, report)


def locations_in(report: str, paths: Collection[str]) -> tuple[Location, ...]:
    """The project's lines that a report mentions, in its order."""
    found: dict[Location, None] = {}
    for match in re.finditer(
        r"(?:^ *(?:at )?|from |\()([^:()\n]+):(\d+)", report[: 10 * _LONGEST], re.M
    ):
        words = match[1].split(" ")
        candidates = (posixpath.normpath(" ".join(words[start:])) for start in range(len(words)))
        if path := next((path for path in candidates if path in paths), None):
            found[Location(path, int(match[2]))] = None
    return tuple(found)[:_MOST_LOCATIONS]


def clipped(report: str) -> str:
    report = re.split(r"^Shadow bytes around|^SUMMARY: ", report, maxsplit=1, flags=re.M)[0].strip()
    return report if len(report) <= _LONGEST else f"{report[:_LONGEST]}\n…"
