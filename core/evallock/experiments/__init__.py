"""The jobs that sample in order to decide something: run, replay, blame and solve."""
