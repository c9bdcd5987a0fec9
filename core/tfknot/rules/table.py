"""The table of rules. Settings, silences, alerts and pages all take their list of rules from here."""

from importlib import import_module

from tfknot.rules.rule import Rule

_MODULES = (
    "cycles.cycle",
    "cycles.cycle_risk",
    "cycles.provider_on_resource",
    "cycles.destroy_provisioner",
    "cycles.stale_dependency",
    "growth.slow_plan",
    "deferrals.deferred_replace",
    "deferrals.deferred_read_risk",
    "growth.growth",
    "links.broken_remote_state",
    "links.stale_remote_state",
    "links.workspace_cycle",
)
"""Under `tfknot.rules`. Each defines `RULE`."""

_RULES: list[Rule] = [import_module(f"tfknot.rules.{name}").RULE for name in _MODULES]
RULES_BY_ID = {rule.id: rule for rule in _RULES}
