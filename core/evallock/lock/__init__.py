"""The lock: what it holds, how the project differs from it, and how it is written."""
