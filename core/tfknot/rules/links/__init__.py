"""Rules about links between workspaces. Whoever holds the fleet calls them."""
