"""The papers' graphs: how each is drawn from events, and the walks that score it."""
