"""Runs the jobs. Each computes its outcome with no lock held, and a short transaction then records it."""
