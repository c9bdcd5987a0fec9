"""Finds the links between workspaces, and checks whether they still hold."""
