"""Applying a patch in a scratch copy, then building and running a case's tests in a sandbox."""

from evallock.grading.bundle import CaseBundle, bundle_for
from evallock.grading.grader import Grader
from evallock.grading.inference import UnclearCase, infer_case

__all__ = ["CaseBundle", "Grader", "UnclearCase", "bundle_for", "infer_case"]
