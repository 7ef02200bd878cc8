"""The ways to build: by our own plan, or by a repository's CMake, Meson or commands."""
