"""What the growth rules share."""
