"""Proving that a case can tell a right patch from a wrong one, on this machine."""

from evallock.audit.job import audit_cases
from evallock.audit.results import CaseAudit, Mutation, Proof, Survivor
from evallock.audit.trials import AuditOptions

__all__ = ["AuditOptions", "CaseAudit", "Mutation", "Proof", "Survivor", "audit_cases"]
