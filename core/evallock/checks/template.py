"""bad-template: the prompt could not be rendered for any case."""

from evallock.project import Project
from evallock.project.findings import Finding


def check_template(project: Project) -> list[Finding]:
    if not project.settings.asks_a_model:
        return []
    from evallock.prompts import template_problems

    return [
        Finding(
            code="bad-template",
            path=problem.path,
            line=problem.line,
            message=problem.what,
            advice=problem.advice,
        )
        for problem in template_problems(project)
    ]
