"""Trying many small changes to a reference fix in one build, each behind a switch."""
