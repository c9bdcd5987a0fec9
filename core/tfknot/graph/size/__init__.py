"""How large a graph is, and how long the engine takes over it."""
