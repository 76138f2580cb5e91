"""A log in memory, with ids as integers and rows in time order; and how it is read and written."""
