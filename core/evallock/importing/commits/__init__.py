"""Making repository cases out of the commits that fixed something."""
