"""Watches git repositories: polls their refs, and ties their root modules to workspaces."""
