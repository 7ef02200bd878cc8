"""The file of `promptfoo eval -o FILE.json`. Each prompt and provider make one run."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from evallock.runs.costs import Usage
from evallock.runs.logs.logged_run import LoggedSample, LogPart
from evallock.runs.scores import Score
from evallock.text import plural, sha256

# A failed assertion is 1. Both put a text in `error`.
_FAILED_WITH_AN_ERROR = 2
_LONGEST_VARIABLES = 60
# Only some assertions mark their grader's failure. The rest give its error as their reason.
_GRADER_ERROR = re.compile(
    r"API (?:call |response )?error\b|Malformed response data:|Rate limit exceeded"
    r"|Could not perform remote grading:|Error parsing output:|No (?:output|embedding)$"
)


class _CacheTokens(Struct, rename="camel"):
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _TokenUsage(Struct, rename="camel"):
    prompt: int | None = None
    completion: int | None = None
    completion_details: _CacheTokens | None = None


class _ProviderResponse(Struct, rename="camel"):
    token_usage: _TokenUsage | None = None
    cost: float | None = None
    cached: bool | None = None


class _Grading(Struct, rename="camel"):
    reason: Any = None
    metadata: dict[str, Any] | None = None
    component_results: "list[_Grading | None] | None" = None

    @property
    def broke(self) -> bool:
        """Whether a model that grades gave no answer, which promptfoo counts as a failure."""
        if (self.metadata or {}).get("graderError") or _GRADER_ERROR.match(str(self.reason)):
            return True
        return any(part.broke for part in self.component_results or () if part)


class _Test(Struct):
    description: str | None = None
    vars: dict[str, Any] | None = None
    assertions: Any = field(default=None, name="assert")

    def names(self) -> tuple[str, str, str]:
        """Each tells more tests apart than the one before."""
        variables = self.vars or {}
        words = ", ".join(f"{key}={_text(value)}" for key, value in sorted(variables.items()))
        if len(words) > _LONGEST_VARIABLES or "\n" in words:
            words = f"{' '.join(words[:_LONGEST_VARIABLES].split())}… {_digest(variables)}"
        both = f"{self.description} ({words})" if self.description else words or "test"
        return self.description or both, both, f"{both} {_digest([variables, self.assertions])}"


class _Provider(Struct):
    id: str | None = None
    label: str | None = None


class _Prompt(Struct):
    label: str | None = None


class _TestResult(Struct, rename="camel"):
    prompt_idx: int
    test_idx: int
    test_case: _Test
    success: bool
    provider: _Provider
    prompt: _Prompt
    response: _ProviderResponse | None = None
    grading_result: _Grading | None = None
    failure_reason: int | None = None
    error: Any = None

    @property
    def model(self) -> str:
        return self.provider.label or self.provider.id or ""

    def score(self) -> Score | None:
        grading = self.grading_result
        # A threshold or a `not-` can make a pass of a grader's failure.
        if grading and grading.broke:
            return None
        is_error = self.failure_reason == _FAILED_WITH_AN_ERROR or (self.error and not grading)
        return None if is_error and not self.success else Score(self.success)

    def usage(self) -> Usage:
        """A reply from promptfoo's cache looks free, and says nothing of what the model costs."""
        if self.response is None or self.response.cached:
            return Usage()
        tokens = self.response.token_usage or _TokenUsage()
        cache = tokens.completion_details or _CacheTokens()
        read, written = cache.cache_read_input_tokens, cache.cache_creation_input_tokens
        return Usage(tokens.prompt, tokens.completion, read, written, self.response.cost)


class _Summary(Struct):
    results: list[_TestResult]


class _Output(Struct):
    results: _Summary


def wrote(document: object) -> bool:
    summary = document.get("results") if isinstance(document, dict) else None
    return isinstance(summary, dict) and {"results", "stats"} <= summary.keys()


def from_lines(data: bytes) -> object:
    """A .jsonl file as the .json file has it, or None if another program wrote it."""
    results = [json.loads(line) for line in data.splitlines() if line.strip()]
    if results and all(isinstance(result, dict) and "promptIdx" in result for result in results):
        return {"results": {"results": results, "stats": {}}}
    return None


def parts_of(document: object) -> list[LogPart]:
    results = msgspec.convert(document, _Output).results.results
    if not results:
        raise ValueError("it has no results")
    results.sort(key=lambda result: (result.prompt_idx, result.test_idx))
    columns: dict[int, list[tuple[str, _TestResult]]] = {}
    for case, result in zip(_case_names(results), results, strict=True):
        columns.setdefault(result.prompt_idx + 1, []).append((case, result))
    models = {column[0][1].model for column in columns.values()} - {""}
    return [_part(n, column, len(models) == len(columns)) for n, column in columns.items()]


def _part(
    number: int, column: Sequence[tuple[str, _TestResult]], is_named_by_model: bool
) -> LogPart:
    entries, repeats = [], Counter[str]()
    for case, result in column:
        repeats[case] += 1
        entries.append(LoggedSample(case, str(repeats[case]), result.score(), result.usage()))
    warnings = []
    if cached := sum(bool(x.response and x.response.cached) for _, x in column):
        warnings.append(
            f"has {plural(cached, 'sample')} from promptfoo's cache, which may repeat those of "
            "another run. Run promptfoo with --no-cache."
        )
    first = column[0][1]
    name = first.model if is_named_by_model else str(number)
    other_names = (str(number), first.model, first.prompt.label or "")
    return LogPart(name, other_names, first.model, entries, warnings)


def _case_names(results: Sequence[_TestResult]) -> list[str]:
    """A test's number changes with --repeat and with its neighbours, so its content names it."""
    choices = [result.test_case.names() for result in results]
    tests_named = Counter(name for names in set(choices) for name in set(names))
    return [next((x for x in names if tests_named[x] == 1), names[-1]) for names in choices]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:8]
