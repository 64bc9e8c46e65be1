"""Compiled building blocks that know nothing of data or models."""
