"""Bayesian adaptive scalar-on-function regression."""
