"""Models: typed, immutable settings, and what each makes of a log."""
