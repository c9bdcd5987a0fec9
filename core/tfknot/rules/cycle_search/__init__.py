"""Searches for cycles and words them, for the rules `cycle`, `cycle-risk` and `stale-dependency`."""
