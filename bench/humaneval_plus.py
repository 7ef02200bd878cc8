"""Labels versions of a HumanEvalPack solution as right or wrong, with HumanEval+'s inputs.

An input counts if C++ can take it, and if the C++ reference and HumanEval+'s Python reference give
the same result. All versions of a problem go into one program, each in a namespace of its own.
This runs the Python references and the versions with no sandbox.
"""

import gzip
import json
import math
import re
import signal
import subprocess
import tempfile
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from evallock.cpp.syntax import declarations
from evallock.strengthen.probing.readings import readings_in
from evallock.strengthen.reading.literals import Char

PROBE = Path(__file__).parent.parent / "core/evallock/strengthen/probing/native/probe.h"
FLAGS = ["-std=c++17", "-w", "-D_GLIBCXX_ASSERTIONS", "-ftrivial-auto-var-init=pattern"]
FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
LONGEST_INPUT = 2000
INCLUDE = re.compile(r"^[ \t]*#[ \t]*include.*", re.M)
DRIVER = """
template <class T> void read(T& value) { std::cin >> value; }
void read(std::string& text) {
    int size, code;
    for (std::cin >> size; size--; text += char(code)) std::cin >> code;
}
template <class T> void read(std::vector<T>& list) {
    int size;
    std::cin >> size;
    list.resize(size);
    for (T& element : list) read(element);
}
template <class R, class... A> void serve(R (*function)(A...)) {
    while (std::cin >> evallock_candidate) {
        std::tuple<std::decay_t<A>...> given;
        std::apply([](auto&... each) { (read(each), ...); }, given);
        long limit[4] = {0, 0, 0, 300000};
        evallock_setitimer(1, limit, 0);
        evallock_used = 0;
        EVALLOCK_VALUE(0, std::apply(function, given));
        evallock_dprintf(1, "%s\\n@evallock %d branches\\n@evallock %d end 0\\n", evallock_lines,
                         evallock_candidate, evallock_candidate);
    }
}
"""


class Unlabelled(Exception):
    """The problem takes a type that HumanEval+'s inputs cannot be given as."""


def read_plus(path):
    with gzip.open(path, "rt") as file:
        return {int(row["task_id"].split("/")[1]): row for row in map(json.loads, file)}


def python_reference(row):
    """A function that gives None for an input that breaks the contract, or takes too long."""
    scope = {}
    exec(row["prompt"] + row["contract"] + row["canonical_solution"], scope)

    def result(given):
        signal.signal(signal.SIGVTALRM, lambda *_: 1 / 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        try:
            with suppress(Exception):
                return [scope[row["entry_point"]](*deepcopy(given))]
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    return result


def same(one, other):
    one, other = (x.text if isinstance(x, Char) else x for x in (one, other))
    one, other = (sorted(x.items()) if isinstance(x, dict) else x for x in (one, other))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    if float in (type(one), type(other)) or isinstance(one, float) or isinstance(other, float):
        with suppress(TypeError, OverflowError):
            return math.isclose(one, other, rel_tol=1e-4, abs_tol=1e-4)
    return one == other


def encoded(kind, value):
    if inner := re.fullmatch(r"vector<(.*)>", kind):
        if not isinstance(value, list | tuple):
            raise ValueError(value)
        return " ".join([str(len(value)), *(encoded(inner[1], each) for each in value)])
    if kind == "string" and isinstance(value, str) and value.isascii():
        return " ".join(map(str, [len(value), *value.encode()]))
    if kind in ("int", "long", "longlong") and type(value) is int and abs(value) < 2**31:
        return str(value)
    if kind in ("float", "double") and type(value) in (int, float) and abs(value) < 1e6:
        return repr(value)
    raise ValueError(value)


class Labeller:
    def __init__(self, row, sources):
        """`sources` are whole files, and the first is the reference."""
        function = [x for x in declarations(sources[0]) if x.kind == "function"][-1]
        signature = re.search(r"\((.*?)\)", sources[0][function.name_start :], re.S)[1]
        self._kinds = [re.sub(r"\w+\s*$|\s", "", each) for each in signature.split(",")]
        if not all(
            re.fullmatch(r"(vector<|string|int|long|float|double|>)+", x) for x in self._kinds
        ):
            raise Unlabelled
        self._folder = tempfile.TemporaryDirectory()
        self.built = self._build(dict(enumerate(sources)), function.name)
        python, self._lines, self._results = python_reference(row), {}, {}
        inputs = self.lines_for(row["base_input"] + row["plus_input"])
        for number, result in self._every_result(inputs).items():
            theirs = python((row["base_input"] + row["plus_input"])[number])
            if theirs and same(result, theirs[0]):
                self._lines[number], self._results[number] = inputs[number], result
        self.inputs = len(self._lines)

    def lines_for(self, inputs):
        lines = {}
        for number, given in enumerate(inputs):
            with suppress(ValueError):
                line = " ".join(encoded(*pair) for pair in zip(self._kinds, given, strict=True))
                lines |= {number: f"{number} {line}\n"} if len(line) < LONGEST_INPUT else {}
        return lines

    def is_right(self, version):
        return self._gives(version, self._lines, self._results)

    def agrees_on(self, version, lines):
        return self._gives(version, lines, self.results(0, lines))

    def _gives(self, version, lines, wanted):
        results = self.results(version, lines)
        return all(number in results and same(results[number], x) for number, x in wanted.items())

    def results(self, version, lines):
        """Up to the first crash."""
        done = subprocess.run(
            [Path(self._folder.name, "all"), str(version)],
            input="".join(lines.values()).encode(),
            capture_output=True,
            env={"ASAN_OPTIONS": "symbolize=0:detect_leaks=0:hard_rss_limit_mb=1000"},
        )
        readings = readings_in(done.stdout.decode("latin-1"))
        return {number: reading.values[0] for number, reading in readings.items()}

    def _every_result(self, lines):
        results, restarts = {}, 0
        while lines and restarts < 25:
            results |= self.results(0, lines)
            lines = dict([pair for pair in lines.items() if pair[0] not in results][1:])
            restarts += 1
        return results

    def _build(self, sources, name):
        includes = [x for text in sources.values() for x in INCLUDE.findall(text)]
        head = "\n".join(dict.fromkeys([*includes, "#include <tuple>"]))
        head += "\n#define EVALLOCK_MICROSECONDS 0\n#define EVALLOCK_MOST_TIMEOUTS 0"
        head += f'\n#define EVALLOCK_BRANCHES 0\n#include "{PROBE}"\n{DRIVER}'
        while True:
            parts = (
                f'#line 1 "v{n}"\nnamespace v{n} {{\n{INCLUDE.sub("", text)}\n}}\n'
                for n, text in sources.items()
            )
            calls = (
                f'#line 1 "v{n}"\nif (atoi(words[1]) == {n}) serve(v{n}::{name});\n'
                for n in sources
            )
            code = f"{head}{''.join(parts)}int main(int, char** words) {{\n{''.join(calls)}}}\n"
            command = ["g++", *FLAGS, "-x", "c++", "-", "-o", Path(self._folder.name, "all")]
            done = subprocess.run(command, input=code, capture_output=True, text=True)
            if done.returncode == 0:
                return set(sources)
            broken = {
                int(n)
                for n in re.findall(r"^v(\d+):\d+:\d+: +(?:error|required)", done.stderr, re.M)
            }
            if not broken or 0 in broken:
                raise Unlabelled
            sources = {n: text for n, text in sources.items() if n not in broken}
