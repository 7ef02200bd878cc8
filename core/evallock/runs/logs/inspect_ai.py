"""Inspect's logs. A sample's id is its case, and each epoch is a repeat."""

import json
import math
import re
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evallock.errors import UsageError
from evallock.runs.costs import Seller, Usage, listed_cost
from evallock.runs.logs.logged_run import LoggedSample, LogPart
from evallock.runs.scores import Score
from evallock.text import plural, sha256, some_of
from evallock.verdicts import Verdict

# Inspect's own letters and words: correct, incorrect, partial and no answer.
_WORDS = {"c": 1, "i": 0, "p": 0.5, "n": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
_WORDS |= {"pass": 1, "fail": 0}
_DEFAULT_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d+-]+_(?P<task>.+)_(?P<id>[A-Za-z0-9]{22})")
# A summary keeps only the start of a text, and may change its spaces.
_COMPARED_CHARACTERS = 500
_OF_A_VOID_SAMPLE = ("id", "epoch", "input", "target", "invalidation")
_WRONG_SHAPE = (KeyError, TypeError, AttributeError)


class _Tokens(Struct):
    # Unlike ours, this count leaves out the tokens of the cache.
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    total_cost: float | None = None


class _Score(Struct):
    value: Any = None


class _Sample(Struct):
    id: int | str
    epoch: int
    input: Any = None
    target: Any = None
    scores: dict[str, _Score] | None = None
    model_usage: dict[str, _Tokens] = {}
    error: Any = None
    invalidation: Any = None
    turn_count: int | None = None

    @property
    def is_from_cache(self) -> bool:
        return bool(self.turn_count) and not self.model_usage and self.error is None

    def question(self) -> str:
        starts = (
            "".join(_text(x).split())[:_COMPARED_CHARACTERS] for x in (self.input, self.target)
        )
        return sha256(json.dumps([*starts]).encode())

    def values(self) -> dict[str, Any]:
        """By scorer. One that gives a dictionary has a value for each `scorer.key`."""
        values: dict[str, Any] = {}
        for scorer, score in (self.scores or {}).items():
            if isinstance(score.value, dict):
                values |= {f"{scorer}.{key}": value for key, value in score.value.items()}
            else:
                values[scorer] = score.value
        return values


class _Eval(Struct):
    model: str
    model_base_url: str | None = None
    created: str | None = None


class _Headline(Struct):
    scorer: str | None = None
    score: str | None = None


class _Results(Struct):
    headline: _Headline | None = None


class _Log(Struct):
    eval: _Eval
    status: str = "started"
    results: _Results | None = None
    samples: list[_Sample] | None = None


def wrote(document: object) -> bool:
    return isinstance(document, dict) and {"eval", "plan"} <= document.keys()


def unpacked(path: Path, max_bytes: int) -> object:
    """A .eval file as the JSON log has it, with the summaries in place of whole samples."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            # A log gets its header and its summaries at its end, and has a journal until then.
            header = "header.json" if "header.json" in names else "_journal/start.json"
            journal = {name for name in names if name.startswith("_journal/summaries/")}
            in_order = sorted(journal, key=lambda name: (len(name), name))
            members = [header, *(["summaries.json"] if "summaries.json" in names else in_order)]
            if sum(archive.getinfo(name).file_size for name in members) > max_bytes:
                raise ValueError(f"its summaries are larger than {max_bytes >> 20} MB")
            log, *summaries = (json.loads(archive.read(name)) for name in members)
            samples = [sample for some in summaries for sample in some]
            # A summary does not say that its sample was invalidated.
            for name in names if log.get("invalidated") else ():
                if name.startswith("samples/") and archive.getinfo(name).file_size <= max_bytes:
                    whole = json.loads(archive.read(name))
                    if whole.get("invalidation"):
                        samples.append({key: whole.get(key) for key in _OF_A_VOID_SAMPLE})
            return log | {"samples": samples}
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, *_WRONG_SHAPE) as error:
        raise ValueError(str(error)) from error


def part_of(document: object, choice: str) -> LogPart:
    log = msgspec.convert(document, _Log)
    # A sample that was run again comes later.
    samples = {(str(x.id), x.epoch): x for x in log.samples or ()}
    names = list(dict.fromkeys(name for x in samples.values() for name in x.values()))
    warnings = []
    if log.status != "success":
        warnings.append(f"is unfinished: Inspect gives its status as `{log.status}`.")
    if not names:
        why = "needs `inspect score`." if samples else "was logged without its samples."
        return LogPart(choice, (), log.eval.model, [], warnings or [why])
    if choice and choice not in names:
        raise UsageError(f"the log has no score `{choice}`. It has {some_of(names, 20)}.")
    name = choice or _main_score(log, names)
    entries, partial = [], 0
    for (case, epoch), sample in sorted(samples.items()):
        value = sample.values().get(name)
        is_void = sample.error is not None or sample.invalidation is not None
        number = None if is_void else _number(value, name)
        partial += number not in (None, 0, 1)
        score = None if number is None else Score(number == 1, _verdict(value))
        entries.append(LoggedSample(case, str(epoch), score, _usage(sample, log.eval)))
    if others := [other for other in names if other != name and not choice]:
        warnings.append(
            f"is read by its score `{name}`. For another, add #{others[0]} to its name."
        )
    if partial:
        warnings.append(f"gives partial credit to {plural(partial, 'sample')}, counted as failed.")
    if cached := sum(sample.is_from_cache for sample in samples.values()):
        warnings.append(
            f"has {plural(cached, 'sample')} that used no tokens. If Inspect's cache gave the "
            "answers, they may repeat those of another run."
        )
    questions = {case: sample.question() for (case, _), sample in samples.items()}
    return LogPart(name, (), log.eval.model, entries, warnings, questions, log.status == "success")


def title_of(path: Path, model: str) -> str:
    """Inspect's own name for a file is long, and leaves out the model."""
    if name := _DEFAULT_NAME.fullmatch(path.stem):
        return f"{name['task']}_{model.rpartition('/')[2]}_{name['id'][:4]}"
    return path.stem


def _text(value: object) -> str:
    """Of a string, a message, a part of a message, or a list of these."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("content") or value.get("text"))
    return value if isinstance(value, str) else ""


def _main_score(log: _Log, names: list[str]) -> str:
    """The one that Inspect shows first."""
    headline = (log.results and log.results.headline) or _Headline()
    wanted = (f"{headline.scorer}.{headline.score}", headline.scorer)
    return next((name for name in wanted if name in names and name), names[0])


def _verdict(value: object) -> Verdict | None:
    """A scorer that calls evallock may give its verdict as the value."""
    return next((verdict for verdict in Verdict if verdict == value), None)


def _number(value: Any, name: str) -> float | None:
    """From 0 to 1, or None where the sample was not scored."""
    if value is None:
        return None
    if verdict := _verdict(value):
        return float(verdict is Verdict.PASS)
    with suppress(TypeError, ValueError, OverflowError):
        number = float(_WORDS.get(value.lower(), value) if isinstance(value, str) else value)
        if math.isnan(number):
            return None
        if 0 <= number <= 1:
            return number
    raise ValueError(
        f"its score `{name}` has the value {json.dumps(value)[:40]}, which is neither a pass nor a "
        "failure. To choose another score, write FILE#SCORE"
    )


def _usage(sample: _Sample, spec: _Eval) -> Usage:
    """Of the model under test. A model that grades is not counted."""
    tokens = sample.model_usage.get(spec.model)
    if tokens is None:
        return Usage()
    read, written = tokens.input_tokens_cache_read, tokens.input_tokens_cache_write
    sent = tokens.input_tokens + (read or 0) + (written or 0)
    usage = Usage(sent, tokens.output_tokens, read, written, tokens.total_cost)
    if usage.cost is not None:
        return usage
    provider, _, model = spec.model.partition("/")
    seller = Seller(spec.model_base_url, provider)
    return usage._replace(
        cost=listed_cost(usage, model, seller, spec.created, sample.turn_count or 1)
    )
