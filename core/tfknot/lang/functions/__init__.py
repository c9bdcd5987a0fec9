"""The built-in functions of both engines, by family."""
