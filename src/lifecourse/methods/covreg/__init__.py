"""Covariance regression: how means, variances and correlations differ between groups."""
