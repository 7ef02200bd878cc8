"""From what a model wrote to the patched files, all or nothing. Nothing here does I/O."""

from evallock.patches.applying import Applied, apply_reply
from evallock.patches.edits import BadPatch, OutsideSources
from evallock.patches.paths import may_mean
from evallock.patches.read.git_diffs import MAX_DIFF_BYTES
from evallock.patches.read.messages import message_text
from evallock.patches.read.reply import MAX_REPLY_BYTES, named_paths
from evallock.patches.writing import unified_diff

__all__ = [
    "MAX_DIFF_BYTES",
    "MAX_REPLY_BYTES",
    "Applied",
    "BadPatch",
    "OutsideSources",
    "apply_reply",
    "may_mean",
    "message_text",
    "named_paths",
    "unified_diff",
]
