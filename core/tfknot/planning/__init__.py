"""Makes plans: a `Planner` takes a `Scenario` and returns a `PlanResult`, whatever the input was."""
