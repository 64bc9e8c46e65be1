"""The compiled sampler, and the integrals of exposure histories."""
