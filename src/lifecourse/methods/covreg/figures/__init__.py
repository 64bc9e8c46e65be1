"""Figures of covariance regression."""
