"""Rules about reads that wait for apply, one to a file."""
