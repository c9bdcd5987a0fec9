"""The configuration language: its values, types, expressions and functions, as the engine evaluates them."""
