"""New inputs: what the inputs of a test have in common, and variants that keep to it."""
