"""Edits of a configuration: made in memory, tried like a new change, and written as a patch where that is asked for."""
