"""What the parts of one walk share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from tfknot.addrs import Address, Resource, is_managed, resource_type
from tfknot.graph.changes.targeting import TargetedPlan
from tfknot.hcl.syntax import Body
from tfknot.lang.environment import Environment
from tfknot.lang.values import HoldsValues, UnseenCause, Value
from tfknot.planning.prediction.imports import Imports
from tfknot.planning.prediction.lifecycle import IgnoredChanges
from tfknot.planning.prediction.outcomes import Outcomes
from tfknot.planning.prediction.plan_graph import PlanGraph
from tfknot.planning.prediction.provider_instances import Providers
from tfknot.planning.prediction.secret_keys import Secrecy
from tfknot.planning.prediction.sensitivity import SensitivePaths, marks_of
from tfknot.planning.prediction.stored import StoredIndex, StoredInstance
from tfknot.planning.prediction.variables import Given
from tfknot.planning.scenario import Scenario
from tfknot.providers.planning import Applied, Provider
from tfknot.providers.tables import Schema
from tfknot.readers.configuration.loader import LoadedConfiguration


class Wanted(NamedTuple):
    """What the configuration asks of an instance that changes."""

    configuration: dict[str, Value]
    provider: Provider
    ignored: IgnoredChanges
    body: Body


Adopt = Callable[[Address, Wanted], StoredInstance | None]
"""Gives an instance a stored object from another address, as a `moved` block would."""


@dataclass(frozen=True, repr=False)
class Revision:
    """One version of a configuration, with the values of its root variables."""

    loaded: LoadedConfiguration
    variables: dict[str, Given]

    @cached_property
    def marks(self) -> SensitivePaths:
        return marks_of(self.loaded)


class Evaluated(HoldsValues, frozen=True):
    """What a configuration gave each stored instance. That of the base is what the new one is compared with."""

    revision: Revision
    configurations: dict[StoredInstance, Applied] = field(default_factory=dict)
    unseen_repetitions: dict[tuple[str, str], Value] = field(default_factory=dict)
    """By module instance and name."""
    file_digests: dict[StoredInstance, dict[str, bytes]] = field(default_factory=dict)
    """By path, of the files and folders that a data source may read."""
    planned: dict[Address, Value] = field(default_factory=dict)
    """The new value of each managed instance that changes or is imported."""
    wanted: dict[Address, Wanted] = field(default_factory=dict)

    def as_if_applied(self) -> "Evaluated | None":
        """Of a base, with no doubt left that it was applied. None if the state raises none."""
        given = self.configurations
        trusted = {key: own._replace(differs_from_state=False) for key, own in given.items() if own.differs_from_state}
        return replace(self, configurations=given | trusted) if trusted else None


class WalkContext(HoldsValues, frozen=True, kw_only=True):
    """What the planners of resources, data sources and removals share within one walk."""

    environment: Environment
    plan_graph: PlanGraph
    stored: StoredIndex
    providers: Providers
    scenario: Scenario
    targeted: TargetedPlan | None
    """None where the scenario has no targets."""
    outcomes: Outcomes
    create_before_destroy: Collection[str]
    imports: Imports
    evaluated: Evaluated
    base: Evaluated | None
    """In the walk of the base itself this is `evaluated`, as each instance is then compared with itself."""
    remarked: Mapping[str, UnseenCause]
    """The nodes whose values may be sensitive where they were not in the base, or the reverse."""
    secrecy: Secrecy | None = None
    """Set in a walk that only finds out which keys can be shown."""
    adopt: Adopt | None = None
    """Set in a walk that only finds out which objects were renamed."""
    reads_at_once: bool = False
    """No data source waits for a pending change. The engine has no such option: it shows what the waiting brings."""

    def visible(self, block: Resource, planned: Value, configuration: dict[str, Value]) -> Value:
        if self.secrecy is None:
            return planned
        return self.secrecy.shown(block, self.schema(block), planned, configuration)

    def schema(self, block: Resource) -> Schema | None:
        provider = self.providers.get(self.plan_graph.graph.providers[block])
        return provider.schema("managed" if is_managed(block) else "data", resource_type(block))

    @property
    def is_base(self) -> bool:
        return self.base is self.evaluated

    def note_contradiction(self, stored: StoredInstance) -> None:
        """Tells the walks that follow the base's that the state does not hold what the base gave this instance."""
        given = self.evaluated.configurations
        given[stored] = given[stored]._replace(differs_from_state=True)

    def applied(self, stored: StoredInstance | None, now: Applied) -> Applied | None:
        """Note what the instance is given now, and return what the base gave it."""
        if stored is None:
            return None
        self.evaluated.configurations[stored] = now
        return self.base.configurations.get(stored) if self.base else None
