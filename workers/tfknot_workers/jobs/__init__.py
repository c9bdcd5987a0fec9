"""The work that the ledger owes. Each job first computes an outcome with no lock held; a short write then records it."""
