"""How strong an oracle is: the mutants of the fix that it fails, and the lines that it runs."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from evallock.audit.mutants import fixed_code, lines_of_fix, mutants_of, spread
from evallock.audit.mutation import diff_of, try_mutants
from evallock.audit.results import Mutation, Survivor, UnreachedLine
from evallock.grading import CaseBundle, Grader
from evallock.grading.applying import edit_of, origins_of
from evallock.grading.tools import Progress


def strength_of(
    grader: Grader,
    bundle: CaseBundle,
    reference: str,
    most: int,
    progress: Progress,
    wait: Callable[[Future[Any]], Any],
    *,
    beyond_fix: bool,
) -> Mutation:
    fix, origins = edit_of(bundle, reference), origins_of(bundle, reference)
    lines, every = lines_of_fix(fix), mutants_of(fix.before, fixed_code(fix))
    own = [mutant for mutant in every if mutant.line in lines[mutant.path]]
    wanted = every if beyond_fix else own
    mutants = spread(own, most) if len(own) > most else wanted[:most]
    fates, reached, _ = try_mutants(grader, bundle, fix, mutants, progress, wait)
    tried = [(x, fate, x.line in lines[x.path]) for x, fate in zip(mutants, fates, strict=True)]

    def patch_line(path: str, line: int) -> int | None:
        return origins.get(path, {}).get(line)

    survivors = (
        Survivor(
            *(x.path, x.line, x.change, diff_of(fix, x)),
            is_on_fix=is_own,
            is_reached=fate == "survived",
            patch_line=patch_line(x.path, x.line),
        )
        for x, fate, is_own in tried
        if fate in ("survived", "unreached")
    )
    unreached = sorted(place for place, is_reached in (reached or {}).items() if not is_reached)
    return Mutation(
        killed=fates.count("killed"),
        survivors=tuple(survivors),
        invalid=fates.count("invalid"),
        untried=len(wanted) - len(mutants),
        killed_on_fix=sum(is_own and fate == "killed" for _, fate, is_own in tried),
        fix_lines=None if reached is None else len(reached),
        unreached=tuple(UnreachedLine(*place, patch_line(*place)) for place in unreached),
    )
