"""Remote modules, from registries and from git, through a cache."""
