"""What can be said of a log with no model: its profile, and what shares baskets."""
