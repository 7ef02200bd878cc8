"""Proving that a case can tell a right patch from a wrong one, on this machine."""

from evallock.audit.auditor import audit_cases
from evallock.audit.case_patches import AuditOptions
from evallock.audit.results import CaseAudit, Mutation, Proof, Survivor, UnreachedLine

__all__ = [
    "AuditOptions",
    "CaseAudit",
    "Mutation",
    "Proof",
    "Survivor",
    "UnreachedLine",
    "audit_cases",
]
