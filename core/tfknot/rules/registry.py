"""The registry of rules. Settings, silences, alerts and pages all take their list of rules from here."""

from importlib import import_module

from tfknot.rules.rule import Rule

_IDS = (
    "cycle",
    "cycle-risk",
    "provider-on-resource",
    "destroy-provisioner-reference",
    "stale-dependency",
    "slow-plan",
    "deferred-replace",
    "deferred-read-risk",
    "growth",
    "broken-remote-state",
    "stale-remote-state",
    "workspace-cycle",
)
"""Each is the module of that name in this package, which defines `RULE`."""

RULES_BY_ID: dict[str, Rule] = {name: import_module(f"tfknot.rules.{name.replace('-', '_')}").RULE for name in _IDS}
