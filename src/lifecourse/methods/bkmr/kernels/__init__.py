"""The compiled parts of the sampler."""
