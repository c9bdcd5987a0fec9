"""What the deferral rules share."""
