"""The repositories that cases are about: their clones, and the trees of their commits."""
