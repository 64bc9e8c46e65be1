"""Weighted quantile sums, reverse distributed lags, and the two together."""
