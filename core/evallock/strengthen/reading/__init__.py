"""Reading a test file: its literals, what its assertions claim, and the scenarios they form."""
