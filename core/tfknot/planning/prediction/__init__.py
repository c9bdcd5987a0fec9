"""From a state and a changed configuration to the plan that the engine would make.

Values exist inside this package only. What it hands out is a `Plan`, as value-free as one that was read from a file.
"""
