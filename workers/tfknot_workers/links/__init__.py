"""Links between workspaces: where they lead, and whether they still hold."""
