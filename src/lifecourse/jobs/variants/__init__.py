"""The scan for variants: reading genotypes, and sharing out the tests and refits."""
