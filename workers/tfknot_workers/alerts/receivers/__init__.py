"""The receivers. Each file has a `Receiver` and its settings; docs/extending.md shows how to add one."""
