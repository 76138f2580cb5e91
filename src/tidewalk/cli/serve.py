"""The command that starts the HTTP service."""
