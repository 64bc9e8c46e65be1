"""What the regression of an outcome needs, whichever method fits it."""
