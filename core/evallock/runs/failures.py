"""Tells a provider that answers nobody from one that cannot answer a few of the cases."""

from collections import Counter
from pathlib import Path
from zlib import crc32

from evallock.runs.store import Slot

# This many samples in a row without a reply are no accident.
IN_A_ROW = 8
# They must be of this many cases, or of all that there are, before the provider gets the blame.
_SPREAD = 5
_BEFORE_TRYING_ANOTHER = 2


class Failures:
    """What one job has seen of one provider."""

    def __init__(self) -> None:
        self._cases: set[str] = set()
        self._answered: set[str] = set()
        self._by_case: Counter[str] = Counter()
        self._since_a_reply: list[str] = []
        self._by_request: dict[tuple[Path, str], list[str]] = {}

    def expect(self, slot: Slot) -> None:
        """Take in a slot, and what an earlier try at the job has left in it."""
        self._cases.add(slot.case)
        if slot.paid_for:
            self._answered.add(slot.case)
        elif slot.has_fault:
            self._by_case[slot.case] += 1

    def note_reply(self, slot: Slot) -> None:
        self._answered.add(slot.case)
        self._since_a_reply.clear()
        self._by_request.pop((slot.run, slot.case), None)

    def note_failure(self, slot: Slot, message: str) -> None:
        self._by_case[slot.case] += 1
        self._since_a_reply.append(slot.case)
        self._by_request.setdefault((slot.run, slot.case), []).append(message)

    @property
    def are_general(self) -> bool:
        failed = self._since_a_reply
        return len(failed) >= IN_A_ROW and len(set(failed)) >= min(_SPREAD, len(self._cases))

    @property
    def call_for_another_case(self) -> bool:
        return len(self._since_a_reply) >= _BEFORE_TRYING_ANOTHER

    def doubt(self, slot: Slot) -> tuple[int, bool, int, int]:
        """Lowest for the slot that is most likely to get a reply."""
        case = slot.case
        # Neighbouring cases tend to be alike, so ties go in no particular order.
        tie = crc32(case.encode())
        return self._since_a_reply.count(case), case not in self._answered, self._by_case[case], tie

    def hopeless(self, slot: Slot) -> str | None:
        """The last error, if this very request has failed too often to be sent again."""
        messages = self._by_request.get((slot.run, slot.case), [])
        return messages[-1] if len(messages) >= IN_A_ROW else None
