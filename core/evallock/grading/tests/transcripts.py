"""Making the output of tools readable: project paths, named frames, a bounded length."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from msgspec import structs

from evallock.grading.compiler.units import RENAMED
from evallock.grading.tools import Tools
from evallock.host.processes import Finished
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import Location

MOST_READ = 1 << 18
_LONGEST = 6000
_MOST_LOCATIONS = 8
# Bubblewrap takes 9,000 arguments at most.
_MOST_FRAMES = 8000
_SCRATCH_PATH = lazy_pattern(r"/[^\n:()]*?/build-\w{8}/tree/(?:\./)*|(?<![\w./])(?:\./)+")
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


def readable(tools: Tools, finished: Finished, programs: Collection[Path]) -> Finished:
    """With the end of its output alone, in the project's own paths and names."""
    stdout, stderr = finished.stdout[-MOST_READ:], finished.stderr[-MOST_READ:]
    stderr = with_named_frames(tools, stderr, programs)
    return structs.replace(
        finished, stdout=without_scratch_paths(stdout), stderr=without_scratch_paths(stderr)
    )


def with_named_frames(tools: Tools, report: str, programs: Collection[Path]) -> str:
    """Replace a sanitizer's raw addresses with functions and lines. Other frames are dropped."""
    names: dict[tuple[str, str], tuple[str, str]] = {}
    frames = [(frame["module"], frame["offset"]) for frame in _RAW_FRAME.finditer(report)]
    for program in programs:
        own = list(dict.fromkeys(x for x in frames if x[0] in (str(program), program.name)))
        places = places_in(tools, program, [offset for _, offset in own[:_MOST_FRAMES]])
        names.update(zip(own, places, strict=False))

    def named(frame: re.Match[str]) -> str:
        function, place = names.get((frame["module"], frame["offset"]), ("", "??"))
        if "??" in place or place.endswith("?") or _PLUMBING.search(function):
            return ""
        return f"    at {place} in {function[:120]}\n"

    return _RAW_FRAME.sub(named, report) if names else report


def places_in(tools: Tools, program: Path, addresses: list[str]) -> list[tuple[str, str]]:
    """The function at each address, and its FILE:LINE."""
    addr2line = tools.compiler.tools.get("addr2line")
    if not addresses or addr2line is None:
        return []
    command = [addr2line, "-Cf", "-e", str(program), *addresses]
    # Only the sandbox may follow the path, which a repository's test could have made a link.
    home = tools.scratch / program.relative_to(tools.scratch).parts[0]
    done = tools.run_tool(command, tools.new_folder("frames"), readable=[home])
    lines = [line.partition(" (discriminator")[0] for line in done.stdout.split("\n")]
    return list(zip(lines[::2], lines[1::2], strict=False))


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
