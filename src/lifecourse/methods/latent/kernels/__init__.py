"""The compiled blocks of the sampler; `sweep.py` gives their order."""
