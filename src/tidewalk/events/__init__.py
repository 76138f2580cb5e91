"""A log in memory: ids as integers, rows in time order."""
