"""This machine: its files, processes, compilers, sandbox and build cache. It knows no case."""
