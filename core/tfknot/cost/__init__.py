"""How long a plan takes: the work that the engine does is counted once, and priced with one table of rates."""
