"""Reads state files of every version, and the links between workspaces that they show."""
