"""From scores to lists: eligibility, rules, ties and filling, for every model and solver."""
