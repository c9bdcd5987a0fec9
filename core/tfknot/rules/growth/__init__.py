"""Rules about size and time, one to a file."""
