"""Applying a patch in a scratch copy, then building and running a case's tests in a sandbox."""

from evallock.grading.grader import Grader
from evallock.grading.inference import UnclearCase, infer_case
from evallock.grading.task import Task, task_for

__all__ = ["Grader", "Task", "UnclearCase", "infer_case", "task_for"]
