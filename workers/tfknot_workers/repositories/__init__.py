"""Configuration from git: what `tfknot preview` and the service share. Nothing here writes to a repository."""
