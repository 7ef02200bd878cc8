"""Runs: folders of graded samples, and the job that fills them."""
