"""Reads a configuration: each module's declarations, and the tree of modules."""
