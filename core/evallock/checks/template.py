"""bad-template: the prompt could not be rendered for any case."""

from evallock.project import Project
from evallock.project.findings import Finding


def check_template(project: Project) -> list[Finding]:
    if project.settings.model is None:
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
