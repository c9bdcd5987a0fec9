"""Compares the values of a plan's objects to find what will stop its apply. No value leaves this package."""
