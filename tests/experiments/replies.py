"""What the scripted model says to the case `wrap`."""

from tests.support import MASKED, RIGHT, wrap_patch

GOOD = wrap_patch(RIGHT)
OVERFIT = wrap_patch(MASKED)
# Needs no build, which keeps the tests quick.
PROSE = "I would rather not."
SYSTEM = "harness/system.txt"


def unless(phrase, bad=PROSE):
    """A model that is right unless the prompt has this phrase."""
    return lambda seen: bad if phrase in seen.text else GOOD
