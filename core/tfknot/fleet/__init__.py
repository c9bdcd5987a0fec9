"""Links between workspaces: their graph, the order to apply them in, and the report of `tfknot fleet`."""
