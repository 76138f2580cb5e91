"""What every model shares: settings, fitting, and the fitted model with its file."""
