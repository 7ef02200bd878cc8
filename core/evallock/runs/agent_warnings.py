"""What a reader of an agent's scores should know about how its samples ended."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from evallock.models.exchange import Reply
from evallock.models.steps import AgentWork
from evallock.text import one_line, plural, some_of

_LIMIT_KEYS = {"steps": "max_steps", "tokens": "max_total_tokens", "time": "max_seconds"}
_QUOTED_CHARACTERS = 200
_DIFF = re.compile(r"^(?:@@ |```diff)", re.MULTILINE)


def agent_versions(replies: Iterable[Reply]) -> list[str]:
    return sorted({reply.agent.version for reply in replies if reply.agent} - {""})


def agent_warnings(replies: Sequence[Reply]) -> Iterator[str]:
    works = [reply.agent for reply in replies if reply.agent]
    samples = plural(len(works), "sample")
    if len(versions := agent_versions(replies)) > 1:
        yield f"THE AGENT CHANGED DURING THE RUN. It was {some_of(versions)}."
    for limit, count in Counter(x.ended_by for x in works if x.ended_by != "exit").items():
        advice = f" `{_LIMIT_KEYS[limit]}` sets that limit." if limit in _LIMIT_KEYS else ""
        yield (
            f"The agent met its limit on {limit} in {count} of {samples}. "
            f"What it had left was graded.{advice}"
        )
    if failed := [work for work in works if work.has_failed]:
        words = one_line(failed[0].last_words[-_QUOTED_CHARACTERS:])
        yield (
            f"The agent exited with an error in {len(failed)} of {samples}. What it had left was "
            f"graded.{f' Its output ends: {words}' if words else ''}"
        )
    if idle := [work for work in works if not work.changed_a_source]:
        advice = " It only printed a diff. Check that the prompts tell it to edit the files."
        advice = advice if any(map(_printed_a_diff, idle)) else ""
        yield f"The agent changed no source in {len(idle)} of {samples}.{advice}"
    if count := sum(work.ignored_the_model for work in works):
        yield (
            f"The agent sent the model no request in {count} of {samples}, so those verdicts are "
            "not the model's. Check that it starts without a question, and uses the gateway."
        )
    refusals = [next((step.refusal for step in x.steps if step.refusal), None) for x in works]
    if refused := list(filter(None, refusals)):
        yield f"A request was refused in {len(refused)} of {samples}: {one_line(refused[0])}"
    removed = {x for work in works for step in work.steps for x in step.removed if " " in x}
    if removed:
        yield (
            "The gateway took tools or parts that a provider would run out of the agent's "
            f"requests: {some_of(sorted(removed))}. Switch them off in the agent's own settings."
        )
    if any(work.sandbox == "landlock" for work in works):
        yield (
            "The agent ran under Landlock, where it cannot write to /tmp or listen on a socket, "
            "and samples take turns. Install bubblewrap, or see docs/guides/agents.md."
        )


def _printed_a_diff(work: AgentWork) -> bool:
    return any(map(_DIFF.search, [work.output, *(step.said for step in work.steps)]))
