"""The work that the ledger owes. A job computes its outcome with no lock held; a short write then records it."""
