"""The graph of a configuration, and what flows along it."""
