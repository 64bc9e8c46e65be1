"""ReverseDLM."""
