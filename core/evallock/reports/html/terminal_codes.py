"""What programs print for a terminal, as text for a page."""

import re

# JSON that was cut short has the escape spelled out. C's spelling of it is code, and stays.
_ESCAPE = r"(?:\x1b|\\u001[bB])"
_CODE = re.compile(
    rf"{_ESCAPE}(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{{0,2000}}(?:\x07|\x1b\\)|\(B)"
)
_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")


def without_codes(output: str) -> str:
    """A progress line that was drawn over and over keeps its last state."""
    lines = _CODE.sub("", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def without_colours(text: str) -> str:
    """For a reply or a prompt, where any other odd byte may be what went wrong."""
    return _COLOUR.sub("", text)
