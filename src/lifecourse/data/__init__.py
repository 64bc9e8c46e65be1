"""Files, cohorts and formulas."""
