"""The compiled density and the sampler's moves."""
