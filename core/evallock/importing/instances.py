"""An instance of SWE-bench or Multi-SWE-bench. The two say the same things in other keys."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from evallock.errors import EvallockError
from evallock.importing.records import Record, case_id_of, whole_characters
from evallock.project.schema import ID_PATTERN

_Hash = Annotated[str, Meta(pattern=r"^(?:[0-9a-f]{40}|[0-9a-f]{64})\Z")]
_LONGEST_ID = 200
_MULTI_PREDICTION = {"org", "repo", "number", "fix_patch"}


class Instance(Struct, frozen=True):
    id: str
    # `owner/name` on GitHub. A home-made instance may give a URL or a path.
    repository: str
    commit: str
    task: str
    fix: str
    tests: str
    # In the spelling of the benchmark's own log parser, which need not be CTest's.
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]


class _SweBench(Struct):
    instance_id: str
    repo: str
    base_commit: _Hash
    problem_statement: str
    patch: str
    test_patch: str
    # The published files hold each list as JSON inside a string.
    fail_to_pass: list[str] | str | None = field(default=None, name="FAIL_TO_PASS")
    pass_to_pass: list[str] | str | None = field(default=None, name="PASS_TO_PASS")


class _Base(Struct):
    sha: _Hash


class _Issue(Struct):
    title: str | None = None
    body: str | None = None


class _MultiSweBench(Struct):
    org: str
    repo: str
    number: int
    base: _Base
    fix_patch: str
    test_patch: str
    title: str | None = None
    body: str | None = None
    resolved_issues: list[_Issue] = []
    # By each test's name. Without the fix it failed, was skipped, did not run, or passed.
    f2p_tests: dict[str, Any] | None = None
    s2p_tests: dict[str, Any] | None = None
    n2p_tests: dict[str, Any] | None = None
    p2p_tests: dict[str, Any] | None = None
    fixed_tests: dict[str, Any] | None = None


def is_instance(record: Record) -> bool:
    keys = record.keys
    return "task_id" not in keys and ("instance_id" in keys or "repo" in keys)


def pull_request_id(org: str, repo: str, number: int) -> str:
    """Multi-SWE-bench's predictions have no id. This is how SWE-bench would spell it."""
    return f"{org}__{repo}-{number}"


def read_instances(records: Iterable[Record]) -> list[Instance]:
    instances: dict[str, Instance] = {}
    for record in records:
        if _is_prediction(record):
            raise EvallockError(f"{record.place} is a prediction. Give it to `evallock grade`.")
        instance = _of_multi(record) if "org" in record.keys else _of_swe_bench(record)
        if not re.fullmatch(ID_PATTERN, instance.id) or len(instance.id) > _LONGEST_ID:
            raise EvallockError(f"{record.place}: the instance's id cannot name a case.")
        if instances.setdefault(instance.id.lower(), instance) is not instance:
            raise EvallockError(f"{record.place}: a second instance would be named {instance.id}.")
    return list(instances.values())


def _is_prediction(record: Record) -> bool:
    """Some harnesses write each prediction into its whole instance, which is still an instance."""
    keys = record.keys.keys()
    is_instance_too = not keys.isdisjoint(("test_patch", "base"))
    return not is_instance_too and ("model_patch" in keys or keys >= _MULTI_PREDICTION)


def _of_swe_bench(record: Record) -> Instance:
    given = record.read_as(_SweBench)
    # `hints_text` is the discussion of the issue, which often holds the fix.
    return _instance(
        given.instance_id,
        given.repo,
        given.base_commit,
        (given.problem_statement, given.patch, given.test_patch),
        _names(record, given.fail_to_pass),
        _names(record, given.pass_to_pass),
    )


def _of_multi(record: Record) -> Instance:
    given = record.read_as(_MultiSweBench)
    # The pull request's own words describe the fix, so they are only a last resort.
    issues = given.resolved_issues or [_Issue(given.title, given.body)]
    parts = (part.strip() for issue in issues for part in (issue.title, issue.body) if part)
    fixed = (given.f2p_tests, given.s2p_tests, given.n2p_tests, given.fixed_tests)
    return _instance(
        pull_request_id(given.org, given.repo, given.number),
        f"{given.org}/{given.repo}",
        given.base.sha,
        ("\n\n".join(parts), given.fix_patch, given.test_patch),
        [name for tests in fixed for name in tests or ()],
        list(given.p2p_tests or ()),
    )


def _instance(
    name: str,
    repository: str,
    commit: str,
    texts: tuple[str, str, str],
    failing: list[str],
    passing: list[str],
) -> Instance:
    task, fix, tests = map(whole_characters, texts)
    fail_to_pass, others = (
        dict.fromkeys(whole_characters(x) for x in names if x) for names in (failing, passing)
    )
    return Instance(
        id=case_id_of(name),
        repository=whole_characters(repository),
        commit=commit,
        task=task.replace("\r\n", "\n").strip() + "\n",
        fix=fix.removesuffix("\n") + "\n",
        tests=tests.removesuffix("\n") + "\n",
        fail_to_pass=tuple(fail_to_pass),
        pass_to_pass=tuple(name for name in others if name not in fail_to_pass),
    )


def _names(record: Record, given: list[str] | str | None) -> list[str]:
    try:
        names = json.loads(given) if isinstance(given, str) and given else given or []
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise EvallockError(f"{record.place}: FAIL_TO_PASS and PASS_TO_PASS must list test names.")
    return names
