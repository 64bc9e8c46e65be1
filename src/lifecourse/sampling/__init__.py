"""Chains, seeds, progress, the stopping rule, and the outcome models samplers share."""
