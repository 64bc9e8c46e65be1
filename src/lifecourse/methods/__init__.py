"""One package per method. Methods do not import one another."""
