"""One regression per exposure, or one with them all."""
