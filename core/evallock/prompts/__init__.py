"""What a model gets for a case."""

from evallock.prompts.rendering import (
    Prompt,
    TemplateProblem,
    quoted_code,
    render_prompt,
    template_problems,
)

__all__ = ["Prompt", "TemplateProblem", "quoted_code", "render_prompt", "template_problems"]
