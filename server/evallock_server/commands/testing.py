"""evallock.cases and evallock.test, behind an editor's tree of tests."""

import asyncio
from collections import Counter

import msgspec

from evallock.editing.case_tests import CaseTestResult, run_tests, tests_of
from evallock.verdicts import Grade
from evallock_server.commands.arguments import OnProject, OnTests, TestChoice
from evallock_server.commands.grading import pin_grade
from evallock_server.commands.invocation import Invocation
from evallock_server.jobs import BackgroundJob
from evallock_server.replies import GradingTarget

TESTED = "evallock/tested"


async def cases(request: Invocation, arguments: OnProject) -> list[dict[str, object]]:
    project = await (await request.session(arguments.uri)).current()
    return [
        {"id": case.id, "path": project.case_paths[case.id], "canaries": case.canaries}
        for case in project.cases.values()
    ]


async def test(request: Invocation, arguments: OnTests) -> list[CaseTestResult]:
    server, loop = request.server, asyncio.get_running_loop()
    session, project = await request.fresh_project(arguments.uri)
    choices = map(TestChoice, project.cases) if arguments.tests is None else arguments.tests
    tests = [each for choice in choices for each in tests_of(project, choice.case, choice.patch)]

    def publish(result: CaseTestResult, grade: Grade | None) -> None:
        if server.editor.abilities.has_views:
            params = {"token": request.progress_token, "result": msgspec.to_builtins(result)}
            server.protocol.notify(TESTED, params)
        if grade and result.patch and result.status == "failed":
            text, target = project.snapshot.text(result.patch), GradingTarget(session, result.case)
            pin_grade(server, session.uri(result.patch), text, target, project, grade)

    def work(job: BackgroundJob) -> list[CaseTestResult]:
        results = []
        with job.grader() as grader:
            for result, grade in run_tests(project, grader, tests):
                results.append(result)
                loop.call_soon_threadsafe(publish, result, grade)
                job.report(len(results), len(tests), "patches")
        return sorted(results, key=lambda result: (result.case, result.patch))

    results = await request.run("Testing the cases", work)
    if not server.editor.abilities.has_views:
        counts = Counter(result.status for result in results)
        summary = ", ".join(f"{count} {status}" for status, count in counts.items()) or "No test"
        first = [f"{x.case}: {x.message}" for x in results if x.status != "passed"][:1]
        request.tell("\n".join([f"{summary}.", *first]), warning=bool(first))
    return results
