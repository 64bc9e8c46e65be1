"""Bayesian kernel machine regression (Bobb et al. 2015, 2018)."""
