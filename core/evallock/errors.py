"""The errors that reach a user. Each message says what went wrong and what to do next."""

# A gate that stopped before it had an answer. Like 64 and 70, the number is from sysexits.h.
UNDECIDED = 75


class EvallockError(Exception):
    """The job could not be done. This is never a verdict on a patch or a model."""

    exit_code = 70


class UsageError(EvallockError):
    """The caller asked for something that makes no sense."""

    exit_code = 64


class MachineFault(EvallockError):
    """This machine cannot build or run tests: no compiler, no sandbox, a full disk."""


class Cancelled(EvallockError):
    """The user stopped the job."""

    exit_code = 130
