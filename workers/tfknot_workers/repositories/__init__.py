"""Watches git repositories: polls their refs, and assigns their root modules to workspaces."""
