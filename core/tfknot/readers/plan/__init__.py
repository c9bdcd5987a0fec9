"""Readers of saved plans, binary and JSON."""
