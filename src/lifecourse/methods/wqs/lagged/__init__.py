"""LaggedWQS."""
