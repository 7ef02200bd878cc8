"""The build of an ordinary case, which evallock plans itself, with its oracle piped in."""
