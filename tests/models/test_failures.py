"""When failures stop a job, and when they are only some cases' own."""

from collections import Counter
from concurrent.futures import Future
from threading import Event

import pytest

from evallock.models.client import Client, Traffic
from evallock.models.exchange import Outage, ProviderFault, Reply, Request, Unusable
from evallock.runs.sample_queue import Order, SampleQueue
from evallock.runs.store import Slot
from evallock.verdicts import Grade, Verdict

both_faults = pytest.mark.parametrize("fault", [ProviderFault, Outage])


class Job:
    """Each repeat of each case, in order, from a provider that `fails` for some."""

    def __init__(self, folder, cases, repeats, fails, fault=ProviderFault):
        self.asked, self.fails, self.fault = [], fails, fault
        self.orders = [
            Order(Slot(folder, str(case), repeat), Request(str(case), (), {}))
            for case in range(cases)
            for repeat in range(repeats)
        ]

    def complete(self, request):
        self.asked.append(int(request.system))
        if self.fails(int(request.system)):
            raise self.fault("No.")
        return Reply(reply="")

    def grade(self, answer):
        graded = Future()
        graded.set_result(Grade(patch="", case=answer.case, verdict=Verdict.BAD_PATCH))
        return graded

    def run(self, concurrency=1):
        client = Client(lambda: self, Traffic(concurrency=concurrency, retries=0))
        queue = SampleQueue(lambda name: client, self.grade, lambda progress: None, Event())
        queue.fill(self.orders)
        return Counter(int(slot.case) for slot in queue.samples), len(queue.faults)


@both_faults
@pytest.mark.parametrize("bad", [{0}, {2}, {5}, {0, 1, 2}, {0, 2, 3, 5}])
@pytest.mark.parametrize("concurrency", [1, 10])
def test_the_cases_that_fail_leave_the_others_alone(tmp_path, fault, bad, concurrency):
    job = Job(tmp_path, 6, 12, bad.__contains__, fault)
    expected = dict.fromkeys(set(range(6)) - bad, 12), 12 * len(bad)
    assert job.run(concurrency) == job.run(concurrency) == expected


def test_a_request_that_keeps_failing_is_given_up(tmp_path):
    job = Job(tmp_path, 2, 30, lambda case: case == 0)
    assert job.run() == ({1: 30}, 30)
    assert job.asked.count(0) == 8


def test_a_long_row_of_failing_cases_does_not_hide_the_rest(tmp_path):
    assert Job(tmp_path, 40, 1, lambda case: case < 12).run()[0].keys() == set(range(12, 40))


@both_faults
@pytest.mark.parametrize(("cases", "repeats"), [(1, 40), (3, 40), (50, 1), (50, 5)])
def test_an_answer_that_every_request_gets_stops_the_job(tmp_path, fault, cases, repeats):
    job = Job(tmp_path, cases, repeats, lambda case: True, fault)
    with pytest.raises(Unusable, match="keeps failing: No"):
        job.run()
    assert len(job.asked) == 8


def test_a_provider_that_goes_down_stops_the_job_and_the_job_resumes(tmp_path):
    job = Job(tmp_path, 20, 3, lambda case: 10 < len(job.asked) <= 18, Outage)
    with pytest.raises(Unusable):
        job.run()
    assert len(job.asked) == 18
    assert job.run() == (dict.fromkeys(range(20), 3), 0)
