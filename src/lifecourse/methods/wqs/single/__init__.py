"""WQS, of exposures measured once."""
