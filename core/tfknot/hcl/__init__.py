"""The syntax of a configuration: its parsers, its tree, the references in it, and edits of its text."""
