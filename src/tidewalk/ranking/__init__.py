"""From a query and any model's scores to rows: rules, ties, filling and reasons."""
