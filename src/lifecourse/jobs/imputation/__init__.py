"""Fit a model to several completed copies of its data, and pool the fits."""
