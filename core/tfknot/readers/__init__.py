"""Reads states, plans, configurations and logs into the types of `model`, which hold no values."""
