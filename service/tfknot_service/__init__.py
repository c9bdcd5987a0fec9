"""What people and machines talk to: the CLI, the HTTP API, metrics and pages."""
