"""The jobs that sample in order to decide something: run, replay, blame and solve.

`paired`, `causes` and `culprits` decide, and know the world only through `trials.Sampler`. `lab`
is the real sampler, and the simulations in bench/ supply another.
"""
