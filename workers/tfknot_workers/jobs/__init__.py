"""The jobs. Each computes its outcome with no lock held; a short write then records it."""
