"""Which toolchain a cluster's workers are held to. This machine's own plays no part."""

from collections import Counter
from collections.abc import Mapping

from evallock.errors import MachineFault
from evallock.grading.cluster.worker import Fingerprint, release


def required_of(workers: Mapping[str, object], driver: str, locked: str | None) -> Fingerprint:
    """The lock's compiler and this evallock. The most workers decide what that leaves open.

    `workers` has each one's fingerprint, or the error that asking for it gave.
    """
    fit = Counter(
        has
        for has in workers.values()
        if isinstance(has, Fingerprint) and has.release == release()
        if has.compiler and locked in (None, has.compiler)
    )
    if not fit:
        raise none_fits(f"the lock's `{locked}`" if locked else f"`{driver}`", workers)
    return max(sorted(fit, key=str), key=fit.__getitem__)


def none_fits(compiler: str, workers: Mapping[str, object]) -> MachineFault:
    found = "".join(f"\n  {worker}: {has}" for worker, has in workers.items())
    return MachineFault(
        f"every worker's toolchain differs from what is needed: {compiler} and {release()}. "
        f"Install those on the workers, or run `evallock lock` on one of them.{found}"
    )
