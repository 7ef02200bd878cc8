"""The language server, timed from outside: keystrokes, start, memory, and grading when warm.

Run it as `python -m bench.editor`, on an idle machine. It exits 1 if a target is missed. Times
are by the clock unless they say otherwise, since what counts here is waiting.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple

import psutil

from bench.projects import FILES_PER_CASE, case_id, make_project
from bench.recipe import CHECKOUT, Recipe

FEW_CASES = 10
GROWTH = 10
REPEATS = 5
MAX_KEYSTROKE_RATIO = 2.0
MAX_FIRST_DRIFT_RATIO = 3.0
MAX_LISTING_SECONDS = 1.0
MIN_GRADING_RATIO = 6.0

# For each kind of file, one to type in, and the text to type after.
_TYPED = {
    "system prompt": ("harness/system.txt", "Be brief."),
    "template": ("harness/prompt.tmpl", "This test must pass:"),
    "case": (f"golden/{case_id(0)}.json", f'"id": "{case_id(0)}'),
    "source": (f"cases/{case_id(0)}/unit.cpp", "#include <algorithm>\n"),
}
# Seconds after each key: a few words, and then a stop to think.
_RHYTHM = (*(0.08, 0.08, 0.08, 0.08, 0.3) * 3, 1.5)

Message = dict[str, Any]


class Client:
    """The least that speaks the protocol, so that it adds nothing to the times."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self._numbers = itertools.count(1)

    def notify(self, method: str, params: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def request(self, method: str, params: object) -> Any:
        number = next(self._numbers)
        self.notify(method, params, id=number)
        return self._answer(number)

    def start(self, command: str, path: Path) -> int:
        params = {"command": f"evallock.{command}", "arguments": [{"uri": path.as_uri()}]}
        self.notify("workspace/executeCommand", params, id=(number := next(self._numbers)))
        return number

    def run(self, command: str, path: Path) -> Any:
        return self._answer(self.start(command, path))

    def _answer(self, number: int) -> Any:
        answer = self.wait_for(lambda message: message.get("id") == number)
        if "error" in answer:
            sys.exit(f"A request failed: {answer['error']}")
        return answer["result"]

    def wait_for(self, is_it: Callable[[Message], bool]) -> Message:
        while True:
            length = int(self.process.stdout.readline().partition(b":")[2])
            while self.process.stdout.readline().strip():
                pass
            if is_it(message := json.loads(self.process.stdout.read(length))):
                return message

    def show(self, path: Path, text: str, *, first: bool = False) -> list[Message]:
        """Send a buffer's text, and wait for its diagnostics."""
        version = next(self._numbers)
        document = {"uri": path.as_uri(), "version": version}
        if first:
            item = document | {"languageId": "", "text": text}
            self.notify("textDocument/didOpen", {"textDocument": item})
        else:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.notify("textDocument/didChange", change)
        answer = self.wait_for(lambda message: message.get("params", {}).get("version") == version)
        return answer["params"]["diagnostics"]


@contextmanager
def serving(root: Path, variables: dict[str, str] | None = None) -> Iterator[Client]:
    command = [Path(sys.executable).with_name("evallock-server")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | (variables or {}), **pipes) as process:
        client = Client(process)
        client.request(
            "initialize", {"processId": None, "rootUri": root.as_uri(), "capabilities": {}}
        )
        client.notify("initialized", {})
        yield client
        client.request("shutdown", None)


class Figures(NamedTuple):
    # Seconds until the first drift shows, with an empty cache.
    first_drift: float
    # Seconds until a file is known to be clean, with an empty cache and then with a full one.
    first_start: float
    start: float
    memory_mb: float
    keystrokes: dict[str, list[float]]
    during_checks: list[float]
    # The server's processor seconds for the Test Explorer's first list, and then for its rates.
    listing: float
    rates: float
    during_listings: list[float]


def timed(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def seconds_to_start(root: Path) -> float:
    started, path = time.perf_counter(), root / "harness/system.txt"
    with serving(root) as client:
        client.show(path, path.read_text(), first=True)
        return time.perf_counter() - started


def seconds_to_drift(root: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        started, path = time.perf_counter(), root / "harness/system.txt"
        with serving(root, {"EVALLOCK_CACHE_DIR": cache}) as client:
            if not client.show(path, f"{path.read_text()}More.\n", first=True):
                sys.exit(f"An edit to {path} showed no drift.")
            return time.perf_counter() - started


def type_into(client: Client, path: Path, anchor: str, keys: int) -> list[float]:
    saved, times = path.read_text(), []
    client.show(path, saved, first=True)
    client.run("check", path)
    for count, pause in zip(range(1, keys + 1), itertools.cycle(_RHYTHM)):
        seconds, shown = timed(client.show, path, saved.replace(anchor, anchor + "x" * count))
        if not any(diagnostic["code"] == "drift" for diagnostic in shown):
            sys.exit(f"Typing in {path} showed no drift.")
        times.append(seconds)
        time.sleep(pause)
    client.show(path, saved)
    return times


def type_during_checks(client: Client, path: Path, anchor: str, keys: int) -> list[float]:
    """The worst case: before each key, a save starts a check of the whole project."""
    saved, times = path.read_text(), []
    for count in range(1, keys + 1):
        client.notify("textDocument/didSave", {"textDocument": {"uri": path.as_uri()}})
        time.sleep(0.1)
        times.append(timed(client.show, path, saved.replace(anchor, anchor + "y" * count))[0])
    return times


def type_during_listings(client: Client, path: Path, anchor: str, keys: int) -> list[float]:
    """Before each key, the Test Explorer asks for its list again."""
    saved, times = path.read_text(), []
    for count in range(1, keys + 1):
        for name in ("cases", "rates"):
            client.start(name, path)
        times.append(timed(client.show, path, saved.replace(anchor, anchor + "z" * count))[0])
        client.run("rates", path)
    return times


def seconds_to_list(client: Client, command: str, root: Path, cases: int) -> float:
    server = psutil.Process(client.process.pid)
    before = sum(server.cpu_times()[:2])
    if len(client.run(command, root)) != cases:
        sys.exit(f"A case is missing from the {command}.")
    return sum(server.cpu_times()[:2]) - before


def store_run(root: Path, cases: int) -> None:
    for number, repeat in itertools.product(range(cases), range(1, REPEATS + 1)):
        (folder := root / "runs/bench" / case_id(number)).mkdir(parents=True, exist_ok=True)
        (folder / f"{repeat}.json").write_text(json.dumps({"verdict": "pass", "reply": "x" * 2000}))


def measure(folder: Path, cases: int, keys: int) -> Figures:
    root = make_project(folder / str(cases), cases, model=True)
    store_run(root, cases)
    first_start, start = seconds_to_start(root), min(seconds_to_start(root) for _ in range(2))
    with serving(root) as client:
        keystrokes = {
            kind: type_into(client, root / path, anchor, keys)
            for kind, (path, anchor) in _TYPED.items()
        }
        path, anchor = _TYPED["system prompt"]
        during_checks = type_during_checks(client, root / path, anchor, keys)
        client.run("check", root)
        listing, rates = (seconds_to_list(client, x, root, cases) for x in ("cases", "rates"))
        during_listings = type_during_listings(client, root / path, anchor, keys)
        memory = psutil.Process(client.process.pid).memory_info().rss / 2**20
    first_drift = median(seconds_to_drift(root) for _ in range(3))
    listed = listing, rates, during_listings
    return Figures(first_drift, first_start, start, memory, keystrokes, during_checks, *listed)


def spread(times: list[float]) -> str:
    slow = quantiles(times, n=20, method="inclusive")[-1]
    return f"median {median(times) * 1000:.1f} ms (95% within {slow * 1000:.1f} ms)"


def report(cases: int, figures: Figures, few: Figures) -> Iterator[str]:
    """Prints the figures, and yields the targets that they miss."""
    print(f"{cases:,} cases, {cases * FILES_PER_CASE:,} files")
    ratio = figures.first_drift / few.first_drift
    print(f"  first drift {figures.first_drift:.2f} s, {ratio:.1f}x that at {FEW_CASES} cases")
    print(f"  start {figures.start:.2f} s ({figures.first_start:.2f} s the first time)")
    print(f"  list {figures.listing:.2f} s and rates {figures.rates:.2f} s, of processor time")
    print(f"  keystroke during a listing: {spread(figures.during_listings)}")
    print(f"  memory {figures.memory_mb:.0f} MB")
    print(f"  keystroke during a check of everything: {spread(figures.during_checks)}")
    for kind, times in figures.keystrokes.items():
        ratio = median(times) / median(few.keystrokes[kind])
        print(f"  keystroke in a {kind:14}{spread(times)}, {ratio:.1f}x that at {FEW_CASES} cases")
        if ratio > MAX_KEYSTROKE_RATIO:
            yield f"a keystroke in a {kind} takes {ratio:.1f}x as long at {cases:,} cases"


def editing(folder: Path, cases: int, keys: int, *, growth: bool) -> Iterator[str]:
    few = measure(folder, FEW_CASES, keys)
    yield from report(FEW_CASES, few, few)
    many = measure(folder, cases, keys)
    yield from report(cases, many, few)
    if (ratio := many.first_drift / few.first_drift) > MAX_FIRST_DRIFT_RATIO:
        yield f"the first drift takes {ratio:.1f}x as long at {cases:,} cases"
    if (seconds := many.listing + many.rates) > MAX_LISTING_SECONDS:
        yield f"listing {cases:,} cases takes {seconds:.1f} s"
    if growth:
        most = measure(folder, cases * GROWTH, keys)
        yield from report(cases * GROWTH, most, few)
        for name in ("first_start", "start", "memory_mb"):
            if (ratio := getattr(most, name) / getattr(many, name)) > GROWTH:
                yield f"{name} grows {ratio:.1f}x for {GROWTH}x the files"


def grading(folder: Path, rounds: int) -> Iterator[str]:
    recipe, plain, ours = Recipe(), [], []
    with serving(CHECKOUT) as client:
        for _ in range(2):  # The first fills the cache, and the second precompiles headers.
            client.run("grade", recipe.new_patch(folder))
        for _ in range(rounds):
            patch = recipe.new_patch(folder)
            plain.append(timed(recipe.passes, patch))
            ours.append(timed(client.run, "grade", patch))
    if not all(passed for _, passed in plain) or any(x["verdict"] != "PASS" for _, x in ours):
        sys.exit("A right patch did not pass.")
    theirs, mine = (median(seconds for seconds, _ in times) for times in (plain, ours))
    print(
        f"Grading a new patch: {mine:.3f} s, {theirs / mine:.1f}x the plain recipe ({theirs:.2f} s)"
    )
    if theirs / mine < MIN_GRADING_RATIO:
        yield f"grading is {theirs / mine:.1f}x the plain recipe"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--keys", type=int, default=60, help="keystrokes in each file")
    parser.add_argument("--rounds", type=int, default=9, help="patches to grade")
    parser.add_argument("--no-growth", action="store_true", help="skip the ten-fold project")
    parser.add_argument("--only", choices=["editing", "grading"])
    arguments = parser.parse_args()
    misses: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["EVALLOCK_CACHE_DIR"] = str(folder / "cache")
        # An installed package has its bytecode, so a checkout may keep its own too.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        if arguments.only != "grading":
            growth = not arguments.no_growth
            misses += editing(folder, arguments.cases, arguments.keys, growth=growth)
        if arguments.only != "editing":
            misses += grading(folder, arguments.rounds)
    for miss in misses:
        print(f"Missed: {miss}.")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
