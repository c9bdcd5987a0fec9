"""Dependency graphs as the engine builds them, what-ifs, and what they cost."""
