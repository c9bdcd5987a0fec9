"""Root modules: which folders they are, which files they read, and where their states are."""
