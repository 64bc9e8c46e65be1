"""A latent trait behind several phenotypes, measured over time in families."""
