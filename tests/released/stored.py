"""Whether today's readers lose anything of what a release stored."""

import json

import msgspec

from evallock.runs.store import Run


def assert_holds(read, stored):
    """A later release may add keys, and may lose none."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(read[key], value)
    elif isinstance(stored, list):
        for ours, theirs in zip(read, stored, strict=True):
            assert_holds(ours, theirs)
    else:
        assert read == stored


def assert_read_whole(read, path):
    assert_holds(json.loads(msgspec.json.encode(read)), json.loads(path.read_text()))


def assert_run_is_read_whole(folder, count):
    run = Run(folder)
    for name, read in (("run.json", run.info()), ("run.status", run.status())):
        if (folder / name).exists():
            assert_read_whole(read, folder / name)
    paths = sorted(folder.glob("*/*.json"))
    assert len(paths) == count
    for sample, path in zip(run.samples(), paths, strict=True):
        assert_read_whole(sample, path)
