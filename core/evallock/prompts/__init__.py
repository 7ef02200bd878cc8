"""What a model gets for a case."""

from evallock.prompts.rendering import Prompt, TemplateProblem, render_prompt, template_problems

__all__ = ["Prompt", "TemplateProblem", "render_prompt", "template_problems"]
