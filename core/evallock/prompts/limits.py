"""Jinja2's sandbox, with a limit on the work that a template may ask for.

The sandbox keeps a template from the machine, but not from its time or its memory. Work is
counted and not timed, so that every machine refuses the same templates.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import wraps
from threading import Event
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError, nodes
from jinja2.nodes import EvalContext
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer
from msgspec import Struct, structs

from evallock.errors import Cancelled

MAX_CHARACTERS = 20_000_000
MAX_STEPS = 2_000_000
_CHARACTERS_IN_A_STEP = 100
_MAX_BITS = 10_000
# Filters and methods whose number is a size: of the result, or of what each line gains.
_PADDING = ("center", "ljust", "rjust", "zfill", "to_bytes", "batch", "slice")
_INDENTING = ("indent", "expandtabs", "tojson", "pprint")


class _Budget:
    def __init__(self, cancel: Event | None) -> None:
        self._left, self._cancel = float(MAX_STEPS), cancel

    def spend(self, steps: float) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise Cancelled("The prompt was not made.")
        self._left -= steps
        if self._left < 0:
            raise TemplateError(f"the template needs more than the limit of {MAX_STEPS:,} steps")


# Unset while Jinja2 compiles, which stops it from working out constants there.
_BUDGET: ContextVar[_Budget] = ContextVar("budget")


def render(template: Template, variables: Mapping[str, object], cancel: Event | None) -> str:
    token = _BUDGET.set(_Budget(cancel))
    try:
        pieces, size = [], 0
        for piece in template.generate(variables):
            pieces.append(piece)
            _refuse_past_limit(size := size + len(piece))
        return "".join(pieces)
    finally:
        _BUDGET.reset(token)


def _refuse_past_limit(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise TemplateError(f"the text is longer than the limit of {MAX_CHARACTERS:,} characters")


def _paid_for(value: Any) -> Any:
    """A list costs what its items do, since one that holds another twice prints it twice."""
    budget, pending = _BUDGET.get(), [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes):
            _refuse_past_limit(len(item))
            budget.spend(len(item) / _CHARACTERS_IN_A_STEP)
        elif isinstance(item, int) and item.bit_length() > _MAX_BITS:
            raise TemplateError("a number is too large")
        elif isinstance(item, list | tuple | dict):
            budget.spend(len(item))
            pending += item.items() if isinstance(item, dict) else item
        elif isinstance(item, Struct):
            pending += structs.astuple(item)
    budget.spend(1)
    return value


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    budget = _BUDGET.get()
    for item in items:
        budget.spend(1)
        yield item


def _refuse_growth(name: str, subject: Any, arguments: list[Any]) -> None:
    """Looks ahead, for the few operations that can make far more than they are given."""
    _BUDGET.get().spend(1)
    number = max((abs(x) for x in arguments if isinstance(x, int)), default=0)
    longest = max((len(x) for x in arguments if isinstance(x, str)), default=0)
    if name in _PADDING:
        _refuse_past_limit(number)
    elif name in _INDENTING:
        text = str(subject)
        _refuse_past_limit(max(number, longest) * (1 + text.count("\n") + text.count("\t")))
    elif name == "replace" and arguments:
        _refuse_past_limit(str(subject).count(str(arguments[0])) * longest)
    elif name in ("join", "wordwrap") and arguments:
        both = (subject, arguments[0])
        _refuse_past_limit(len(subject) * len(arguments[0]) if all(map(_has_length, both)) else 0)
    elif name in ("format", "%") and isinstance(subject, str):
        widths = re.findall(r"[%:][^\s\d]?[-+ #<>^=]?\d*\.?(\d{8,18})", subject)
        _refuse_past_limit(max(map(int, widths), default=number if "*" in subject else 0))


def _has_length(value: Any) -> bool:
    return isinstance(value, str | list | tuple | range)


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def metered(*arguments: Any, **options: Any) -> Any:
        subject, *rest = (
            x for x in arguments if not isinstance(x, Environment | EvalContext | Context)
        )
        _refuse_growth(name, _paid_for(subject), [*rest, *options.values()])
        return _paid_for(function(*arguments, **options))

    return metered


class _Metering(NodeTransformer):
    """Sends what a loop goes over, and what an expression builds, through the budget."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.For):
            node.iter = _through("_counted", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("_paid_for", piece) for piece in node.nodes]
        elif isinstance(node, nodes.Concat | nodes.List | nodes.Dict) or (
            isinstance(node, nodes.Tuple) and node.ctx == "load"
        ):
            return _through("_paid_for", node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class LimitedEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        # These would make the same inputs give different prompts.
        del self.globals["lipsum"], self.filters["random"]
        self.filters = {name: _metered(name, each) for name, each in self.filters.items()}
        self.filters["length"] = len
        self.filters |= {"_counted": _counted, "_paid_for": _paid_for}

    def metered_tree(self, source: str) -> nodes.Template:
        tree = self.parse(source)
        _Metering().visit(tree).set_environment(self)
        return tree

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and isinstance(left, int) and isinstance(right, int):
            if left.bit_length() * right > 2 * _MAX_BITS:
                raise TemplateError("a number is too large")
        elif operator == "*":
            for repeated, times in ((left, right), (right, left)):
                if _has_length(repeated) and isinstance(times, int):
                    _refuse_past_limit(len(repeated) * times)
        else:
            _refuse_growth(operator, left, list(right) if isinstance(right, tuple) else [right])
        return _paid_for(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(function, "__wrapped__", function)
        name, subject = (getattr(owner, key, "") for key in ("__name__", "__self__"))
        _refuse_growth(name, _paid_for(subject), [*args, *kwargs.values()])
        return _paid_for(super().call(context, function, *args, **kwargs))
