"""Runs that another harness keeps in one file: Inspect's logs and promptfoo's JSON output."""

from evallock.runs.logs.finding import find_runs, is_log
from evallock.runs.logs.logged_run import LoggedRun, log_warnings

__all__ = ["LoggedRun", "find_runs", "is_log", "log_warnings"]
