"""The parts of ``auto``: signals from a log, and a small ranker that learns to combine them."""
