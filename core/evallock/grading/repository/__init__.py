"""Grading a patch to a repository, as the repository builds and tests itself."""
