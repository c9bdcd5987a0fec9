"""The apply graph, and whether it has a cycle."""
