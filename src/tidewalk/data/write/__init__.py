"""Results as files and on terminals, where users' text stays text."""
