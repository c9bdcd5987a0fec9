"""What reaches outside, for the command line and the workers alike: state stores, git, registries and forges."""
