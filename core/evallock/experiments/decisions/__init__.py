"""What to sample next, and what the samples show. Nothing here does I/O.

These modules know the world only through `draws.Sampler`, so simulations can run them.
"""
