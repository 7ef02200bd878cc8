"""Running a test program, and saying why it failed."""
