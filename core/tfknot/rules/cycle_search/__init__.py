"""What the cycle rules share."""
