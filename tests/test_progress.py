"""The line that a long job shows."""

from evallock.console.progress import CountedStep


def test_the_time_left_runs_down_between_counts_and_then_gives_way_to_the_time_spent():
    now = [0.0]
    step, lines = CountedStep("Testing", lambda: now[0]), []
    now[0] = 10
    step.count(1, 4)
    for now[0] in (10, 25, 50):
        step.count(1, 4)
        lines.append(str(step).strip())
    assert lines == [
        "Testing: 1 of 4, about 30 s left",
        "Testing: 1 of 4, about 15 s left",
        "Testing: 1 of 4, 50 s so far",
    ]
