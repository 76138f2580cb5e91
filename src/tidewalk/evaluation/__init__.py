"""Rolling evaluation and tuning: fit on the past, recommend, compare with what came next."""
