"""The default model: signals from a log, and a small ranker that learns to combine them.

Its only unit of time is the horizon.
"""
