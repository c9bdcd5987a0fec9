"""Reads saved plans, binary and JSON."""
