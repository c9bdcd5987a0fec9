"""Reading git repositories, whose branches may come from strangers."""
