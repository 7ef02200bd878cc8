"""Judging a reply to an ordinary case."""
