"""How many wrong solutions the strengthened oracles of HumanEvalPack fail, and how many right ones.

    python -m bench.strengthen humanevalpack_cpp.jsonl HumanEvalPlus-NoExtreme.jsonl.gz FOLDER
        [--samples FILE...] [--problems START:END]

docs/guides/strengthen.md says where the data comes from. The problems are taken in a seeded random
order, and FOLDER keeps the labels and the results, so that a run can go on later.

A problem's mutants are split in two at random. `strengthen` sees one half, and no model's sample,
and is scored on the other half. Where the first half has a wrong mutant that passes too, the halves
then change places. bench/humaneval_plus.py says which mutants and samples are wrong.
"""

import json
import os
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from random import Random

from bench.humaneval_plus import Labeller, Unlabelled, python_reference, read_plus, same
from evallock.audit.mutants import mutants_of
from evallock.errors import MachineFault
from evallock.grading import Grader, bundle_for
from evallock.grading.applying import edit_of
from evallock.importing.problems import case_files, read_problems
from evallock.importing.solutions import with_sample
from evallock.patches import unified_diff
from evallock.project import open_project
from evallock.strengthen.one_case import CaseMaterial
from evallock.strengthen.oracle import open_oracle
from evallock.strengthen.reading.literals import value_of
from evallock.strengthen.reading.scenarios import TestFile
from evallock.strengthen.strengthener import MUTANTS_OF_A_FILE, strengthen_case
from evallock.strengthen.trials import Trials
from evallock.verdicts import Verdict


def processor_seconds():
    return time.process_time() + sum(os.times()[2:4])


def as_lists(value):
    return [as_lists(each) for each in value] if isinstance(value, tuple) else value


class Problem:
    def __init__(self, project, case, row, grader):
        self.project, self.case, self.row, self.grader = project, case, row, grader
        self.bundle = bundle_for(project, case)
        self.reference = project.snapshot.text(case.reference.patch)
        self.fix = edit_of(self.bundle, self.reference)
        self.mutants = mutants_of(*self.fix)
        order = Random(case.id).sample(range(len(self.mutants)), len(self.mutants))
        self.halves = [sorted(order[::2]), sorted(order[1::2])]

    def patch(self, source):
        return unified_diff(self.fix.before, {self.case.sources[0]: source})

    def labels(self, samples):
        """The wrong mutants and the samples that today's oracle passes."""
        path = self.case.sources[0]
        written = [with_sample(self.fix.before[path], sample) for sample in samples]
        written = [source for source in dict.fromkeys(written) if source]
        sources = [self.fix.after[path], *(x.text for x in self.mutants), *written]
        labeller = Labeller(self.row, sources)
        if labeller.inputs < 20:
            raise Unlabelled
        tests = TestFile("", self.bundle.files[self.case.hidden]).scenarios()
        tested = labeller.lines_for([scenario.values for scenario in tests])
        found = []
        for version in sorted(labeller.built - {0}):
            is_mutant = version <= len(self.mutants)
            # What differs on the test's own inputs fails today, and needs no grade to say so.
            if is_mutant and not labeller.agrees_on(version, tested):
                continue
            is_right, patch = labeller.is_right(version), self.patch(sources[version])
            if is_mutant and is_right:
                continue
            if self.grader.grade(self.bundle, patch).verdict is Verdict.PASS:
                half = int(version - 1 in self.halves[1]) if is_mutant else None
                what = self.mutants[version - 1][1:3] if is_mutant else "sample"
                found.append({"half": half, "is_right": is_right, "patch": patch, "what": what})
        return found

    def results(self, labelled):
        halves = sorted({x["half"] for x in labelled} - {None})
        for hidden in halves or [0]:
            seen = [self.mutants[index] for index in self.halves[1 - hidden]][:MUTANTS_OF_A_FILE]
            started = processor_seconds()
            material = CaseMaterial(seen)
            proposal = strengthen_case(self.project, self.case, self.grader, material)
            yield {
                "kind": "case",
                "seconds": processor_seconds() - started,
                "checks": len(proposal.checks),
                "lines": sum(check.code.count("\n") + 1 for check in proposal.checks),
                "notes": [*proposal.notes, *filter(None, [proposal.error])],
            }
            now = [x for x in labelled if x["half"] in (hidden, None)]
            labelled = [x for x in labelled if x not in now]
            with open_oracle(self.project, self.case) as oracle:
                trials = Trials(self.grader, oracle, self.reference)
                for each in now:
                    yield self._result(each, trials, proposal.checks)

    def _result(self, labelled, trials, checks):
        kind = "right sample" if labelled["is_right"] else "wrong sample"
        kind = kind if labelled["half"] is None else "wrong mutant"
        result = {
            "kind": kind,
            "what": labelled["what"],
            "is_failed": not trials.passes(labelled["patch"], checks),
        }
        if result["is_failed"] and labelled["is_right"]:
            kept = trials.passed_by(labelled["patch"], checks)
            failed = [check.code.strip() for check in checks if check not in kept]
            result |= {"checks": failed, "is_reference_wrong": all(map(self._is_disowned, failed))}
        return result

    def _is_disowned(self, code):
        """Whether the input keeps the contract, and the Python reference gives another result."""
        test = f"bool issame(int a, int b) {{}} void test() {{ {code} }}"
        scenario = TestFile("", test.encode()).scenarios()[0]
        theirs = python_reference(self.row)(as_lists(scenario.values))
        last = scenario.observations[-1]
        ours = value_of(last.expected) if last.expected else last.claim.wanted
        return theirs is not None and not same(ours, theirs[0])


def kept(path, make):
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def print_summary(results, problems, unlabelled):
    cases = [x for x in results if x["kind"] == "case"]
    print(f"{problems} problems, of which {unlabelled} could not be labelled")
    for key in ("seconds", "checks", "lines"):
        ordered = sorted(x[key] for x in cases)
        print(
            f"  {key} for a case: median {ordered[len(ordered) // 2]:.0f}, most {ordered[-1]:.0f}"
        )
    print(f"  no check for {sorted({x['case'] for x in cases if not x['checks']})}")
    totals = Counter(x["kind"] for x in results)
    failed = Counter(x["kind"] for x in results if x.get("is_failed"))
    for kind in ("wrong mutant", "wrong sample", "right sample"):
        print(f"  {kind}s that pass today: {failed[kind]} of {totals[kind]} now fail")
    excused = sum(x.get("is_reference_wrong", 0) for x in results)
    print(f"  of those right ones, the reference is at fault for {excused}")


def main():
    parser = ArgumentParser(description=__doc__)
    for name in ("problems_file", "plus_file", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--samples", type=Path, nargs="*", default=[])
    parser.add_argument("--problems", default="0:164")
    parser.add_argument("--only-label", action="store_true")
    arguments = parser.parse_args()
    problems, plus, folder = (
        read_problems(arguments.problems_file),
        read_plus(arguments.plus_file),
        arguments.folder,
    )
    samples = [json.loads(line) for path in arguments.samples for line in path.open()]
    chosen = Random(1).sample(problems, len(problems))[
        slice(*map(int, arguments.problems.split(":")))
    ]
    for path, content in (pair for x in chosen for pair in case_files(x, "golden").items()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    (folder / "evallock.toml").touch()
    project, results, unlabelled = open_project(folder), [], 0
    with Grader(jobs=1) as grader:
        for each in chosen:
            problem = Problem(project, project.case(each.id), plus[int(each.id[4:])], grader)
            own = [x["generation"] for x in samples if x["task_id"] == each.task_id]
            try:
                labelled = kept(folder / f"labels/{each.id}.json", lambda: problem.labels(own))  # noqa: B023
            except (Unlabelled, MachineFault):
                labelled = kept(folder / f"labels/{each.id}.json", lambda: None)
            unlabelled += labelled is None
            labelled = labelled or []
            if arguments.only_label:
                continue
            found = kept(folder / f"results/{each.id}.json", lambda: [*problem.results(labelled)])  # noqa: B023
            results += [x | {"case": each.id} for x in found]
            for result in found:
                if result["kind"] != "case" and result["is_failed"] == (
                    result["kind"] == "right sample"
                ):
                    print(each.id, result, flush=True)
    if results:
        print_summary(results, len(chosen), unlabelled)


if __name__ == "__main__":
    main()
