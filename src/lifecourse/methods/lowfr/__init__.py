"""Low-rank longitudinal factor regression, and its relatives with no factor model."""
