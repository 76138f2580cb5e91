"""From files and tables, as people have them, to `Events`."""
