"""The CPU time of a whole plan, and where it goes."""
