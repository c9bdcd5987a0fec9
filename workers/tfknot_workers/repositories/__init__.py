"""Reads watched git repositories, and assigns their root modules to workspaces."""
