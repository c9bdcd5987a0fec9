"""The graph that a state stores."""
