"""What ReverseDLM and LaggedWQS share."""
