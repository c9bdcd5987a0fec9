"""What a provider would plan for one instance, given its stored object and its evaluated configuration."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from tfknot.lang.values import OpenObject, Unknown, UnseenCause, holds_unknown, identical, unseen
from tfknot.providers import computed, data_store, objects
from tfknot.providers.arguments import Object, Steps, converted, ignoring
from tfknot.providers.catalog import Catalog
from tfknot.providers.differences import ArgumentComparison, Difference, perhaps_removed
from tfknot.providers.doubts import Likelihood
from tfknot.providers.inheritance import ProviderDefaults
from tfknot.providers.outcome import Action, ResourcePlan, actions, summed_up, unknown_names
from tfknot.providers.reads import DataSourceRequest
from tfknot.providers.retyping import differences_of_type
from tfknot.providers.tables import Field, Schema

__all__ = ["Applied", "Provider", "ResourcePlan"]

_UNCHANGED: frozenset[Action] = frozenset({"no-op"})
_UNAPPLIED_BASE = UnseenCause("attribute", "whether the base was applied (the state differs from it)", is_echo=True)


class Applied(NamedTuple):
    """The arguments and the provider that the base configuration gave an instance."""

    configuration: Object
    provider: "Provider"
    ignored: Sequence[Steps] = ()
    """What its `ignore_changes` kept from being applied."""
    shows_values: bool = True
    """False where the state is the better witness, and the base only tells how types were written."""
    differs_from_state: bool = False
    """It may have been merged and never applied, so what it shares with a later revision may still be pending."""


class Provider:
    """One provider configuration, which plans objects and reads data sources as the real provider would."""

    def __init__(self, catalog: Catalog, configuration: Object) -> None:
        self.catalog = catalog
        self._configuration = configuration
        self._inheritance = ProviderDefaults(self.catalog.name, configuration)
        self._alike: dict[Provider, bool] = {}

    def schema(self, mode: str, kind: str, attributes: dict[str, Any] | None = None) -> Schema | None:
        return self.catalog.schema(f"data.{kind}" if mode == "data" else kind, attributes)

    def stored_value(self, mode: str, kind: str, attributes: dict[str, Any]) -> Object:
        schema = self.schema(mode, kind, attributes)
        value = objects.stored_object(schema, attributes)
        # After an upgrade, only a refresh tells what the attributes hold that the provider has gained.
        for name, field in schema.fields.items() if schema and self.catalog.exact else ():
            if name not in attributes and not field.settable:
                value[name] = unseen(UnseenCause.of_attribute(kind, name), str(attributes.get("id")))
        if "region" in value and "region" not in attributes:
            # aws 6 gives each object a region, which a refresh fills in for those that aws 5 stored.
            region = self._inheritance.setting("region") or (value.get("name") if kind == "aws_region" else None)
            value["region"] = region or unseen(UnseenCause.of_attribute(kind, "region"))
        return value | data_store.decoded(attributes) if kind == "terraform_data" else value

    def plan(
        self,
        kind: str,
        prior: Object | None,
        configuration: Object,
        *,
        base: Applied | None = None,
        ignore_changes: Sequence[Steps] | Literal["all"] = (),
        replace: bool = False,
        may_lose_arguments: bool = False,
    ) -> ResourcePlan:
        """`replace` is for an object that is tainted, or whose replacement is triggered or requested."""
        schema = self.catalog.schema(kind)
        if prior is None:
            value = self._created(kind, schema, configuration, {})
            return ResourcePlan("create", frozenset({"create"}), value, unknown=unknown_names(value))
        arguments: Object = {}
        differences: list[Difference] = []
        written, base = base, base if base and base.shows_values else None
        has_store = kind == "terraform_data" and bool(configuration.get("store") or prior.get("store"))
        if ignore_changes != "all" and (has_store or not self._is_as_applied(configuration, ignore_changes, base)):
            arguments = self._arguments(kind, configuration, prior, ignore_changes, schema)
            earlier = None
            if written:
                ignored = [*written.ignored, *ignore_changes]
                earlier = written.provider._arguments(kind, written.configuration, prior, ignored, schema)
            legacy = schema.legacy if schema else True
            comparison = ArgumentComparison(kind, legacy, arguments, prior, has_base=base is not None)
            differences = [
                *comparison.of_objects(schema.fields if schema else {}, prior, arguments, earlier if base else None),
                *differences_of_type(kind, prior, arguments, earlier),
            ]
            if may_lose_arguments and schema is None and written is None:
                differences += perhaps_removed(prior, arguments)
            if has_store:
                differences = [difference for difference in differences if difference.path[0] != "store"]
                differences += data_store.differences(prior, arguments, earlier if base else None)
        if written and ignore_changes != "all" and (defaults := self._new_defaults(kind, written.provider)):
            arguments = arguments or self._arguments(kind, configuration, prior, ignore_changes, schema)
            left_out: Object = {name: None for name in defaults if arguments.get(name) is None}
            comparison = ArgumentComparison(kind, bool(schema and schema.legacy), arguments, prior, has_base=True)
            differences += comparison.of_objects(defaults, {name: prior.get(name) for name in left_out}, left_out, None)
        if base and base.differs_from_state and ignore_changes != "all":
            arguments = arguments or self._arguments(kind, configuration, prior, ignore_changes, schema)
            differences += _left_pending(kind, schema, prior, arguments, differences)
        if not differences and not replace:
            return ResourcePlan("no-op", _UNCHANGED, prior)

        action: Action
        action, possible = ("replace", frozenset({"replace"})) if replace else actions(differences)
        values: dict[Action, Object] = {"no-op": prior} if "no-op" in possible else {}
        if "update" in possible:
            changed = {difference.path[0] for difference in differences}
            values["update"] = objects.updated(kind, schema, prior, arguments, changed)
            if has_store and "store" in changed:
                values["update"] = data_store.planned(values["update"], prior, arguments, differences)
        if "replace" in possible:
            values["replace"] = self._created(kind, schema, configuration, prior)
        return summed_up(kind, action, values, prior, differences)

    def read(self, kind: str, configuration: Object, stored: Object | None, *, base: Applied | None = None) -> Object:
        """The result of a data source that is read while planning. `stored` is its last one."""
        if stored is not None and base and not base.differs_from_state and identical(base.configuration, configuration):
            now, then = self._inheritance, base.provider._inheritance
            if identical((now.setting("region"), now.default_tags), (then.setting("region"), then.default_tags)):
                return stored
        return self.request(kind, configuration).result(stored)

    def is_configured_as(self, other: "Provider") -> bool:
        return identical(other._configuration, self._configuration) and not holds_unknown(self._configuration)

    def request(self, kind: str, configuration: Object) -> DataSourceRequest:
        schema = self.catalog.schema(f"data.{kind}")
        arguments = converted(schema.fields if schema else {}, configuration)
        return DataSourceRequest(kind, schema, arguments, self._inheritance)

    def _new_defaults(self, kind: str, earlier: "Provider") -> dict[str, Field]:
        """The arguments that had another default in the release that the base was applied with."""
        if earlier.catalog.version == self.catalog.version:
            return {}
        old, new = earlier.catalog.schema(kind), self.catalog.schema(kind)
        return {
            name: field
            for name, field in (new.fields.items() if new else ())
            if old and name in old.fields and field.default is not None
            if old.fields[name].default not in (None, field.default)
        }

    def _is_as_applied(self, configuration: Object, ignored: Sequence[Steps], base: Applied | None) -> bool:
        if base is None or not set(base.ignored) <= set(ignored):
            return False
        if base.provider not in self._alike:
            is_same = identical(base.provider._configuration, self._configuration)
            self._alike[base.provider] = is_same and not holds_unknown(self._inheritance.default_tags)
        is_same = self._alike[base.provider] and identical(base.configuration, configuration)
        return is_same and not holds_unknown(configuration)

    def _arguments(
        self, kind: str, configuration: Object, prior: Object | None, ignored: Sequence[Steps], schema: Schema | None
    ) -> Object:
        given = converted(schema.fields if schema else {}, configuration)
        arguments = ignoring(ignored, prior or {}, data_store.unwrapped(given) if kind == "terraform_data" else given)
        if schema is None:
            return arguments
        arguments = computed.completed_arguments(kind, self._inheritance.added_to(schema, arguments, prior))
        # The engine applies ignore_changes again to what an SDKv2 resource plans, which covers tags_all.
        return ignoring(ignored, prior or {}, arguments) if schema.legacy else arguments

    def _created(self, kind: str, schema: Schema | None, configuration: Object, prior: Object) -> Object:
        arguments = self._arguments(kind, configuration, None, (), schema)
        value = objects.created(kind, schema, arguments)
        if isinstance(value, OpenObject):
            return value
        # The state can have attributes of a provider that is newer than the table.
        value = value | dict.fromkeys(prior.keys() - value.keys(), Unknown())
        return data_store.planned(value, prior, arguments, None) if kind == "terraform_data" else value


def _left_pending(
    kind: str, schema: Schema | None, prior: Object, arguments: Object, brought: Sequence[Difference]
) -> list[Difference]:
    """The differences from the state that the base has too, but for those that the provider is known to make itself.

    None is certain, since a provider may rewrite a value in a way that no table records. A replacement is not even
    likely, as a false alarm about one costs most.
    """
    comparison = ArgumentComparison(kind, schema.legacy if schema else True, arguments, prior, has_base=False)
    known = {difference.path for difference in brought}
    pending = []
    for found in comparison.of_objects(schema.fields if schema else {}, prior, arguments, None):
        if found.likelihood >= Likelihood.LIKELY and found.path not in known:
            is_likely = found.likelihood is Likelihood.CERTAIN and found.forces is False
            likelihood = Likelihood.LIKELY if is_likely else Likelihood.UNLIKELY
            pending.append(found._replace(likelihood=likelihood, causes=frozenset({_UNAPPLIED_BASE})))
    return pending
