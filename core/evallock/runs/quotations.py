"""Replies that quote what no model is shown: an oracle, or the comments of the reference fix."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any

import msgspec
from msgspec import structs

from evallock.cpp.lexer import TOKEN
from evallock.errors import EvallockError
from evallock.leaks import LeakIndex, find_leaks
from evallock.leaks.diffs import read_diff
from evallock.models.apis.heard import storable
from evallock.models.steps import AgentWork
from evallock.project import Case, Project
from evallock.project.shown import all_shown
from evallock.prompts import quoted_code
from evallock.runs.records import WITHHELD, Answer, Quotation, Sample
from evallock.verdicts import Grade

# A comment is quoted by this many of its words in a row, or by all of a shorter one. So many of
# those must be its own, and not part of a phrase that a model was shown.
_PASSAGE, _OWN_WORDS, _PHRASE = 8, 5, 4
# An oracle that is too short for the leak check still counts when all of it is there.
_SHORTEST_WHOLE_ORACLE = 8
# So few characters give nothing away, and may be the number that a tool gives a blank line.
_LINE_NUMBER = 3
# The keys of a grade and of an agent's work whose text can repeat a reply's.
_FREE_TEXT = {
    "message",
    "detail",
    "tests",
    "repairs",
    "text",
    "said",
    "arguments",
    "output",
    "refusal",
}
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|[nrt"\\/])')


class _Words:
    """A text without its layout, its case and its punctuation, such as the marks of a diff."""

    def __init__(self, *texts: str) -> None:
        self._text = "\n".join(f" {' '.join(_words_of(text))} " for text in texts)

    def has(self, words: Sequence[str]) -> bool:
        return f" {' '.join(words)} " in self._text


class Quotations:
    def __init__(self, project: Project) -> None:
        self._project, self._index = project, LeakIndex(project)
        self._secrets = lru_cache(maxsize=256)(self._secrets_of)

    def sample_of(self, answer: Answer, grade: Grade) -> Sample:
        """The reply stays whole, to be graded again. Nothing else that is stored repeats it."""
        sample = Sample.of(answer, grade, self._project.cases.get(answer.case))
        secrets = self._secrets(answer.case) if answer.case in self._project.cases else None
        if secrets is None:
            return sample
        # An agent's diff is ours, so what that keeps or removes was in its workspace.
        seen = read_diff(answer.reply).before if answer.agent else ""
        quoted = secrets.quoted_by(answer.reply, seen)
        if work := answer.agent:
            files = {*work.quoted_files, *secrets.quoted_on_the_way(work, seen)}
            quoted = {path: [] for path in files} | quoted
            work = structs.replace(work, quoted_files=tuple(sorted(files)))
            sample = structs.replace(sample, agent=work)
        if not quoted:
            return sample
        repeats_a_secret = secrets.test_for_lines(quoted)
        lines = list(enumerate(answer.reply.split("\n"), 1))
        found = {number for numbers in quoted.values() for number in numbers}
        withheld = [n for n, line in lines if n in found or repeats_a_secret(line)]
        fields = msgspec.to_builtins(sample)
        fields |= {key: _censored(fields[key], repeats_a_secret) for key in ("grade", "agent")}
        quotation = Quotation(files=tuple(sorted(quoted)), lines=tuple(withheld))
        return structs.replace(msgspec.convert(fields, Sample), quotation=quotation)

    def _secrets_of(self, case: str) -> "_Secrets":
        return _Secrets(self._project, self._project.cases[case], self._index)


class _Secrets:
    """Those of one case."""

    def __init__(self, project: Project, case: Case, index: LeakIndex) -> None:
        self._project, self._case, self._index = project, case, index
        self._read = read = project.snapshot.text
        self._fix = case.reference.patch if case.reference else None
        code = [x.path for x in index.oracles_of(case) if x.path not in case.hidden_data]
        self._shown = [
            *map(read, all_shown(project.settings, case)),
            *(read(overlap.path) for overlap in case.allow_overlap),
            *(read_diff(read(path)).before for path in code),
        ]
        if case.repository:
            # Another machine may have graded the reply, and this one have no clone.
            with suppress(EvallockError):
                self._shown += quoted_code(project, case)
        else:  # An agent has these in its workspace.
            self._shown += map(read, case.support)
        self._public = _Words(*self._shown)
        self._passages = {path: list(self._passages_of(path)) for path in code}

    def quoted_on_the_way(self, work: AgentWork, seen: str) -> Iterator[str]:
        """By the model in a step or a command, or in what the agent's commands printed."""
        results = [_unescaped(turn.text for turn in step.sent) for step in work.steps]
        words = [_unescaped([x.said, *(call.arguments for call in x.calls)]) for x in work.steps]
        printed = [*results, _unescaped([work.output])]
        if not self._case.repository:
            yield from self.quoted_by("\n".join([*words, *printed]), seen)
            return
        # A repository's own tests are much like its hidden ones, and the agent may read them.
        for number, text in enumerate(words, 1):
            if self.quoted_by(text, seen):
                yield from self.quoted_by(text, "\n".join([seen, *results[:number]]))
        everything = _Words(*printed)
        for path in self._passages.keys() - {self._fix}:
            added = (_words_of(x.text) for x in read_diff(self._read(path)).additions if x.is_code)
            longest = max(added, key=len, default=[])
            is_telling = len(longest) >= _SHORTEST_WHOLE_ORACLE and not self._public.has(longest)
            if is_telling and everything.has(longest):
                yield path

    def quoted_by(self, text: str, seen: str) -> dict[str, list[int]]:
        """The secret files that it quotes, each with the lines of the text that have its code."""
        reply, known = _Words(text), _Words(seen)
        quoted: dict[str, list[int]] = {
            path: []
            for path, passages in self._passages.items()
            if any(reply.has(words) and not known.has(words) for words in passages)
        }
        # A right reply may well have the code of the fix, and an oracle may have that too.
        public = [*self._shown, seen, self._read(self._fix) if self._fix else ""]
        for leak in find_leaks(self._project, text, self._case, self._index, public):
            quoted.setdefault(leak.oracle, []).extend(range(leak.span.line, leak.span.end_line + 1))
        return quoted

    def test_for_lines(self, quoted: Iterable[str]) -> Callable[[str], bool]:
        """Once a file is known to be quoted, a few of its words are enough to withhold a line."""
        secret = _Words(*map(self._secret_part, filter(self._project.snapshot.peek, quoted)))

        def repeats_a_secret(line: str) -> bool:
            return any(
                len("".join(words)) > _LINE_NUMBER
                and secret.has(words)
                and not self._public.has(words)
                for part in {line, *_unescaped([line]).split("\n")}
                for words in (*_runs(_words_of(part), _PHRASE), *map(_words_of, _comments_in(part)))
            )

        return repeats_a_secret

    def _secret_part(self, path: str) -> str:
        text = self._read(path)
        return "\n".join(_comments_in(text)) if path == self._fix else text

    def _passages_of(self, path: str) -> Iterator[Sequence[str]]:
        whole = _words_of(self._read(path)) if path != self._fix else []
        if len(whole) >= _SHORTEST_WHOLE_ORACLE and not self._public.has(whole):
            yield whole
        for words in map(_words_of, _comments_in(self._read(path))):
            is_own = [True] * len(words)
            for start, phrase in enumerate(_runs(words, _PHRASE)):
                if self._public.has(phrase):
                    is_own[start : start + len(phrase)] = [False] * len(phrase)
            for start, passage in enumerate(_runs(words, _PASSAGE)):
                if sum(is_own[start : start + _PASSAGE]) >= _OWN_WORDS:
                    yield passage


def _unescaped(texts: Iterable[str]) -> str:
    """A call's arguments are JSON, and may hold a command such as `printf` that has escapes too."""

    def once(text: str) -> str:
        return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)

    forms = (dict.fromkeys([text, once(text), once(once(text))]) for text in texts)
    return storable("\n".join(form for each in forms for form in each))


def _words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _runs(words: Sequence[str], length: int) -> Iterator[Sequence[str]]:
    """Each run of this many words, or all of them if there are fewer."""
    return (words[start : start + length] for start in range(max(len(words) - length, 0) + 1))


def _comments_in(text: str) -> Iterator[str]:
    """Those that a file has, or a diff adds. Comments that follow each other are one."""
    for addition in read_diff(text).additions:
        tokens = TOKEN.finditer(addition.text) if addition.is_code else ()
        for kind, run in groupby(tokens, key=lambda token: token.lastgroup):
            if kind == "comment":
                yield "\n".join(token[0] for token in run)


def _censored(value: Any, is_secret: Callable[[str], bool], is_text: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _censored(x, is_secret, key in _FREE_TEXT) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_censored(item, is_secret, is_text) for item in value]
    if isinstance(value, str) and is_text:
        return "\n".join(WITHHELD if is_secret(line) else line for line in value.split("\n"))
    return value
