"""Several models of one mixture, side by side."""
