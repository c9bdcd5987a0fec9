"""Rules about cycles, one to a file."""
