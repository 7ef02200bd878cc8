"""Judging a reply to a repository case, and measuring such a case."""
