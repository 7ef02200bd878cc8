"""The real sampler: versions of the prompt, requests, and the folders that keep the samples."""
