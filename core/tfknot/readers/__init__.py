"""One reader for each kind of artifact. All give the value-free types of `model`."""
