"""Plans the instances of managed resources."""

from collections.abc import Set

from msgspec import Struct, field
from msgspec.structs import replace

from tfknot.addrs import Address, Key, Resource, join, resource_type
from tfknot.hcl.expressions import Expression
from tfknot.hcl.syntax import Body
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.values import HoldsValues, OpenObject, Unknown, UnseenCause, Value, holds_unseen, unseen
from tfknot.model import Action, ResourceChange
from tfknot.planning.prediction import lifecycle
from tfknot.planning.prediction.context import WalkContext, Wanted
from tfknot.planning.prediction.expansion import Expansion
from tfknot.planning.prediction.gaps import doubt_from
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.outcomes import Pending
from tfknot.planning.prediction.stored import StoredInstance
from tfknot.planning.prediction.triggers import Transition, Triggers
from tfknot.providers.arguments import Object
from tfknot.providers.objects import opened
from tfknot.providers.planning import Applied, Provider, ResourcePlan
from tfknot.readers.configuration.declarations import META_ARGUMENTS

# These store exactly what they are given, so the state is a better witness than a base that may not have been applied.
_STORED_AS_GIVEN = ("terraform_data", "null_resource", "time_")
_REMOVED = OpenObject({}, Unknown())
"""What a what-if removes: whatever used it has to be given some other value."""


class _Resource(HoldsValues, frozen=True, kw_only=True):
    """One block in one module instance."""

    module: ModuleScope
    name: str
    block: Resource
    body: Body
    expansion: Expansion
    spelled_provider: str
    provider: Provider
    ignored: lifecycle.IgnoredChanges
    triggers: list[Expression]
    replacement: Action
    changed: dict[Key, Transition] = field(default_factory=dict)

    def wanted(self, configuration: Object) -> Wanted:
        return Wanted(configuration, self.provider, self.ignored, self.body)

    def plan(self, prior: Object | None, given: Object, base: Applied | None = None, **flags: bool) -> ResourcePlan:
        kind = resource_type(self.block)
        return self.provider.plan(kind, prior, given, base=base, ignore_changes=self.ignored, **flags)

    def action(self, planned: str) -> Action:
        actions: dict[str, Action] = {"replace": self.replacement, "create": "create", "update": "update"}
        return actions.get(planned, "no-op")


class _Decision(Struct):
    change: ResourceChange
    possible: set[Action]
    causes: set[UnseenCause]

    def allow(self, actions: set[Action], causes: Set[UnseenCause]) -> None:
        self.possible |= actions
        self.causes |= causes

    def with_doubts(self) -> ResourceChange:
        if alternatives := tuple(sorted(self.possible - {self.change.action})):
            return replace(self.change, alternatives=alternatives, doubt=doubt_from(self.causes))
        return self.change


class ManagedResources:
    """Decides the action of each instance of a managed resource in one walk."""

    def __init__(self, context: WalkContext) -> None:
        self._context = context
        self._triggers = Triggers(context.environment)

    def plan(self, module: ModuleScope, name: str, body: Body, expansion: Expansion) -> Value:
        context, block = self._context, Resource(join(module.path, name))
        if block not in context.plan_graph.graph.providers:
            return expansion.collect(dict.fromkeys(expansion.items, _REMOVED))
        spelled, limits = context.plan_graph.graph.providers[block], context.environment.limits
        resource = _Resource(
            module=module,
            name=name,
            block=block,
            body=body,
            expansion=expansion,
            spelled_provider=spelled,
            provider=context.providers.get(spelled),
            ignored=lifecycle.ignored_paths(body, limits),
            triggers=lifecycle.triggers(body, limits),
            replacement=self._replacement(block),
        )
        values = {key: self._instance(resource, Address(module.address, name, key)) for key in expansion.items}
        self._triggers.record(module.address, name, expansion, values, resource.changed)
        return expansion.collect(values)

    def _replacement(self, block: Resource) -> Action:
        if self._context.plan_graph.graph.declarations[block].skip_destroy:
            return "create-forget"
        return "create-delete" if block in self._context.create_before_destroy else "delete-create"

    def _instance(self, resource: _Resource, address: Address) -> Value:
        context, block = self._context, resource.block
        if "remove" in context.scenario.effects_on(block, address):
            return _REMOVED
        context.outcomes.kept.add(address)
        stored = context.stored.of(block, address.module).get(address.key)
        prior = _prior(resource, stored) if stored and stored.current else None
        if context.targeted and not context.targeted.plans(block, address.module, address.key):
            return _REMOVED if prior is None else context.visible(block, prior, {})

        bindings = resource.expansion.bindings(address.key)
        configuration = evaluate_body(resource.module.scope, resource.body, bindings, META_ARGUMENTS)
        context.outcomes.notice(configuration)
        if context.adopt and (adopted := context.adopt(address, resource.wanted(configuration))):
            stored, prior = adopted, _prior(resource, adopted)
        if stored and prior is not None:
            decision, value = self._existing(resource, address, stored, prior, configuration)
        else:
            decision, value = self._new(resource, address, configuration)
        change = decision.with_doubts()
        context.outcomes.add(change, decision.causes)
        if change.action != "no-op" or prior is None:
            context.evaluated.planned[address] = value
            context.evaluated.wanted[address] = resource.wanted(configuration)
        if decision.possible & context.environment.engine.behaviour.triggering_actions:
            resource.changed[address.key] = Transition(change, prior, frozenset(decision.causes))
        return context.visible(block, value, configuration)

    def _new(self, resource: _Resource, address: Address, configuration: Object) -> tuple[_Decision, Value]:
        change = ResourceChange(resource.block, address.module, address.key, "create", resource.spelled_provider)
        if self._context.imports.fills(resource.block, address):
            # Only the provider can fetch the object, so nothing says how far it is from its configuration.
            cause = UnseenCause("read", f"importing {resource.block}")
            self._context.outcomes.imports.append(address)
            imported = replace(change, action="no-op", imported=True)
            decision = _Decision(imported, {"update", resource.replacement}, {cause})
            return decision, opened(configuration, unseen(cause, str(address)))
        decision = _Decision(change, {"create"}, set())
        if doubt := resource.expansion.doubt or resource.module.doubt:
            # With no base, a block whose keys are unseen and that has no instance is more often switched off than new.
            decision.change = change if self._context.base else replace(change, action="no-op")
            decision.allow({"no-op"}, doubt.causes)
        return decision, resource.plan(None, configuration).value

    def _existing(
        self, resource: _Resource, address: Address, stored: StoredInstance, prior: Object, configuration: Object
    ) -> tuple[_Decision, Value]:
        effects = self._context.scenario.effects_on(resource.block, address)
        bindings = resource.expansion.bindings(address.key)
        fired, trigger_causes = self._triggers.fire(resource.module, resource.triggers, bindings)
        reason = _forced_reason(stored, "replace" in effects, fired)
        base = self._base(resource, stored, prior, configuration)
        # A what-if asks about its own edits, so an argument that may have been removed is left to the change's plan.
        is_change = not self._context.scenario.is_what_if
        plan = resource.plan(prior, configuration, base, replace=bool(reason), may_lose_arguments=is_change)
        change = _change(resource, address, plan, reason)
        if stored.address != address:
            change = replace(change, moved_from=str(stored.address))

        decision = _Decision(change, set(map(resource.action, plan.possible)), set(plan.causes))
        if fired == Pending.UNLIKELY:
            decision.allow({resource.replacement}, trigger_causes)
        elif fired == Pending.LIKELY and reason == "replace_by_triggers":
            decision.allow({"no-op", "update"}, trigger_causes)
        cause = self._context.remarked.get(resource.block)
        if cause and "no-op" in decision.possible and not stored.is_up_to_date:
            decision.allow({"update"}, {cause})
        if doubt := resource.expansion.doubt or resource.module.doubt:
            decision.allow({"delete"}, doubt.causes)
        if "update" in effects and "no-op" in decision.possible:
            decision.possible = (decision.possible - {"no-op"}) | {"update"}
            if change.action == "no-op":
                decision.change = replace(change, action="update", known_change=True)
        if self._context.base and resource.replacement in decision.possible - {change.action}:
            # Most doubts of an unapplied base are told from this change's here, which spares a second walk.
            trusted = base and base._replace(differs_from_state=False)
            if fired or "replace" in resource.plan(prior, configuration, trusted).possible:
                decision.change = replace(decision.change, attributes=plan.attributes, is_new_doubt=True)
        return decision, plan.value

    def _base(
        self, resource: _Resource, stored: StoredInstance, prior: Object, configuration: Object
    ) -> Applied | None:
        context = self._context
        if resource.ignored == "all":
            # None of its arguments was applied, so they say nothing to a later revision.
            return None
        now = Applied(configuration, resource.provider, resource.ignored)
        if stored.is_up_to_date:
            return now
        base = context.applied(stored, now)
        if trusts_state(resource_type(resource.block), configuration):
            return base and base._replace(shows_values=False)
        if context.is_base and resource.plan(prior, configuration).action != "no-op":
            context.note_contradiction(stored)
        return base


def trusts_state(kind: str, configuration: Object) -> bool:
    return kind.startswith(_STORED_AS_GIVEN) and not holds_unseen(configuration)


def _change(resource: _Resource, address: Address, plan: ResourcePlan, reason: str) -> ResourceChange:
    action = resource.action(plan.action)
    change = ResourceChange(resource.block, address.module, address.key, action, resource.spelled_provider)
    if action == "no-op":
        return change
    # The engine plans a tainted object as a new one, so none of its attributes is to blame.
    forcing = () if reason == "replace_because_tainted" else plan.forcing
    # Where something else brings the replacement, an argument that could be updated in place is no cause of it.
    attributes = tuple(sorted({item.path[0] for item in forcing})) if reason else plan.attributes
    return replace(
        change,
        reason=reason or ("replace_because_cannot_update" if plan.action == "replace" else ""),
        forcing=forcing,
        unknown=plan.unknown,
        known_change=plan.known_change,
        changed=plan.changed,
        attributes=("replace_triggered_by", *attributes) if reason == "replace_by_triggers" else attributes,
    )


def _prior(resource: _Resource, stored: StoredInstance) -> Object:
    """A `moved` block can change an object's type, and then only its provider knows what becomes of the attributes."""
    if stored.applied_value is not None:
        return stored.applied_value
    attributes, kind = stored.attributes(), resource_type(resource.block)
    earlier = resource_type(stored.objects.block)
    if attributes is not None and (earlier, kind) == ("null_resource", "terraform_data"):
        triggers = attributes.get("triggers")
        typed = {"value": triggers, "type": ["object", dict.fromkeys(triggers, "string")]} if triggers else None
        attributes = {"id": attributes.get("id"), "input": None, "output": None, "triggers_replace": typed}
    elif attributes is None or earlier != kind:
        hidden = unseen(UnseenCause("attribute", f"what the state holds of {resource.block}"), str(stored.address))
        return OpenObject(resource.provider.stored_value("managed", kind, attributes) if attributes else {}, hidden)
    return resource.provider.stored_value("managed", kind, attributes)


def _forced_reason(stored: StoredInstance, requested: bool, fired: Pending) -> str:
    if stored.objects.tainted:
        return "replace_because_tainted"
    if requested:
        return "replace_by_request"
    return "replace_by_triggers" if fired >= Pending.LIKELY else ""
