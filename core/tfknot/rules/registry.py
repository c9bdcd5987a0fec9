"""The registry of rules, and their runner. Settings, silences, alerts and pages all take their list from here."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from importlib import import_module
from typing import Any

from msgspec.structs import replace

from tfknot.graph.walks import reachable
from tfknot.grouping import unique
from tfknot.report import EvidenceKind, Finding
from tfknot.report.history import Forecast, Growth
from tfknot.rules.rule import Fixable, FleetSubject, HistorySubject, Rule, RuleScope

_IDS = (
    "cycle",
    "plan-fails",
    "apply-fails",
    "data-loss",
    "needless-destroy",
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


def ids_in(*scopes: RuleScope) -> set[str]:
    return {rule.id for rule in RULES_BY_ID.values() if rule.scope in scopes}


def run(
    subject: Any, *scopes: RuleScope, evidence: Collection[EvidenceKind] = (), only: Iterable[str] = _IDS
) -> Iterator[Any]:
    """All that the rules of these scopes yield, leaving out the rules that need more than the `evidence`.

    With `only`, just those rules run, and the ones to which they yield.
    """
    wanted = reachable(only, lambda name: (other.partition(":")[0] for other in RULES_BY_ID[name].yields_to))
    found: list[Any] = []
    for rule in sorted(RULES_BY_ID.values(), key=lambda rule: bool(rule.yields_to)):
        if rule.id in wanted and rule.scope in scopes and all(need in evidence for need in rule.needs):
            explained = set(_explained(found, rule.yields_to))
            found += rule.find(dataclasses.replace(subject, explained=explained) if explained else subject)
    return _one_for_each_cause(found)


def _explained(found: Iterable[object], rules: Collection[str]) -> Iterator[str]:
    for item in found if rules else ():
        finding, instances = (item.finding, item.instances) if isinstance(item, Fixable) else (item, ())
        if isinstance(finding, Finding) and (finding.rule in rules or f"{finding.rule}:{finding.pattern}" in rules):
            yield from instances or finding.addresses


def _one_for_each_cause(found: list[Any]) -> Iterator[Any]:
    fixables = [item for item in found if isinstance(item, Fixable)]
    explaining = {address: item.finding.id for item in fixables for address in item.instances}
    effects, rest = defaultdict(list), []
    for item in found:
        causes = set(map(explaining.get, item.caused_by)) if isinstance(item, Fixable) else set()
        if len(causes) == 1 and (cause := causes.pop()):
            effects[cause].append(item.finding)
        else:
            rest.append(item)
    for item in rest:
        own = effects.get(item.finding.id) if isinstance(item, Fixable) else None
        yield item._replace(finding=_joined(item.finding, own)) if own else item


def _joined(cause: Finding, effects: list[Finding]) -> Finding:
    """The cause leads, unless an effect is certain to fail the change: the outcome goes by that."""
    effect = max(effects, key=lambda item: item.fails_change)
    lead, why = (effect, (cause.summary, cause.why)) if effect.fails_change else (cause, (cause.why, effect.summary))
    addresses = unique((*lead.addresses, *cause.addresses))
    return replace(lead, why=" ".join(why), addresses=addresses, assumes=cause.assumes)


def judge_history(subject: HistorySubject) -> Growth:
    found = list(run(subject, "history"))
    forecasts = tuple(item for item in found if isinstance(item, Forecast))
    return Growth(findings=tuple(item for item in found if isinstance(item, Finding)), forecasts=forecasts)


def judge_links(subject: FleetSubject) -> list[Finding]:
    return list(run(subject, "fleet"))
