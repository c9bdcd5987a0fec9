"""Readers of configuration: its two syntaxes, a module's declarations, and the tree of modules."""
