"""Sets of changes: from a plan, a what-if or a log, and what becomes of them."""
