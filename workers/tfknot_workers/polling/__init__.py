"""Asks each source and each repository what has changed, and enqueues the jobs that read it."""
