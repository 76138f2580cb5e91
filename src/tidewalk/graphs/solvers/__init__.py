"""Walks on a graph, for a block of queries at a time. Nothing here knows of files or ids."""
