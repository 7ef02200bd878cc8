"""Trying hundreds of inputs on one version of the code, with one build and one run."""
