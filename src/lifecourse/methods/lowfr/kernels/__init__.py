"""The compiled samplers, one block of the model per module."""
