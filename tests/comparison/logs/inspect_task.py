"""Writes the Inspect logs in this folder, with Inspect's mock model: python inspect_task.py"""

import tempfile
from collections import Counter
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes, match

# What the model answers in each epoch. `y` is right, and `!` is a fault of the provider.
OLD = {"wrap": "yyy", "CPP/7": "yyn", "3": "nnn"}
NEW = {"wrap": "ynn", "CPP/7": "y!n", "3": "nnn"}


def run(name, answers, log_format, scorer, fail_on_error=False):
    asked = Counter()

    def answer(messages, *_):
        case = messages[-1].text
        letter = answers[case][asked[case]]
        asked[case] += 1
        if letter == "!":
            raise RuntimeError("The provider is down.")
        output = ModelOutput.from_content(name, {"y": "right", "n": "not right at all"}[letter])
        output.usage = ModelUsage(
            input_tokens=100, input_tokens_cache_read=900, output_tokens=20, total_tokens=1020
        )
        return output

    samples = [Sample(case, target="right", id=int(case) if case == "3" else case) for case in OLD]
    with tempfile.TemporaryDirectory() as scratch:
        [log] = eval(
            Task(samples, scorer=scorer, epochs=3, name="fixes"),
            get_model(f"mockllm/{name}", custom_outputs=answer),
            log_dir=scratch,
            log_format=log_format,
            max_samples=1,
            fail_on_error=fail_on_error,
            display="none",
        )
        log = read_eval_log(log.location)
    # Transcripts are large, and tracebacks hold the paths of a machine.
    for sample in log.samples:
        sample.events, sample.messages, sample.attachments = [], [], {}
    for error in filter(None, [log.error, *(sample.error for sample in log.samples)]):
        error.traceback = error.traceback_ansi = ""
    write_eval_log(log, Path(f"{name}.{log_format}"))


def invalidate_one(name):
    log = read_eval_log(f"{name}.eval")
    [sample] = (x for x in log.samples if (x.id, x.epoch) == ("wrap", 1))
    log = invalidate_samples(log, [sample.uuid], ProvenanceData(author="someone"))
    write_eval_log(log, Path("invalidated.eval"))


run("old", OLD, "eval", match())
run("new", NEW, "json", match())
run("two-scorers", OLD, "eval", [match(), includes()])
run("stopped", NEW, "eval", match(), fail_on_error=True)
invalidate_one("old")
