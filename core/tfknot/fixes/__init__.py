"""What to change. Each module proposes `Candidate`s for one subject, and the `Verifier` tries them on a planner."""
