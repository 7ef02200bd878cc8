"""What a model sees. Prompts are made from these files, and leak checks look at the same ones."""

from evallock.project.schema import Case, Settings

# The keys of a case that name files which a model sees.
SHOWN_KEYS = ("prompt", "sources", "visible", "visible_patch")


def quoted_sources(case: Case) -> tuple[str, ...]:
    """The template's `sources`, where they are files of the project."""
    return case.local_sources if case.show is None or case.repository else case.show


def quoted_files(case: Case) -> tuple[str, ...]:
    """The files of the project that go into the template."""
    return (case.prompt, *quoted_sources(case), *case.visible_files)


def shown_code(case: Case) -> tuple[str, ...]:
    visible_patch = [case.visible_patch] if case.visible_patch else []
    return (*case.local_sources, *case.visible_files, *visible_patch)


def shown_files(case: Case) -> tuple[str, ...]:
    """The case's own files that a model may see: the task, then the code."""
    return (case.prompt, *shown_code(case))


def shown_for_every_case(settings: Settings) -> tuple[str, str]:
    return settings.paths.template, settings.paths.system


def all_shown(settings: Settings, case: Case) -> tuple[str, ...]:
    return (*shown_for_every_case(settings), *shown_files(case))
