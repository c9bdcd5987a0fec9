"""Readers of state files."""
