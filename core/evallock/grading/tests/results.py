"""What one test did, as data."""

from msgspec import Struct

from evallock.verdicts import Outcome


class Ending(Struct, frozen=True, array_like=True):
    """How one program of a test ended. A runner looks at no more than the last exit status."""

    program: str
    how: str
    # Whether it came to the end of the test's own code, with status 0.
    is_clean: bool = True
    # Whether a patch could end it so to feign a pass.
    is_suspect: bool = False


class TestResult(Struct, frozen=True, omit_defaults=True):
    outcome: Outcome
    # How often each single test passed.
    singles: dict[str, int] = {}
    endings: tuple[Ending, ...] = ()
    # How often the sanitizers reported each fault.
    findings: dict[str, int] = {}
    has_started: bool = True
    has_threads: bool = False
    seconds: float = 0.0
    peak_bytes: int = 0

    @property
    def has_passed(self) -> bool:
        return self.outcome.status == "pass"
