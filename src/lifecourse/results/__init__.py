"""What every fit offers: tables of estimates, a summary, and a file."""
