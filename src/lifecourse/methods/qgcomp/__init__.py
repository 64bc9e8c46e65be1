"""Quantile g-computation (Keil et al. 2020)."""
