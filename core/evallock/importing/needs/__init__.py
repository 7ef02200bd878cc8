"""Finding the names and texts that only a fix and its hidden tests know."""
