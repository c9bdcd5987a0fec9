"""What a user, a rule or a fix can ask a planner."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from tfknot.addrs import Address, Resource, is_within, join, parse_address
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.graph.changes.whatif import AssumedChange, Dependents, Effect
from tfknot.grouping import grouped
from tfknot.model import Configuration
from tfknot.planning.edits.edit import Edit
from tfknot.readers.upgrade import Upgrade
from tfknot.report import Step


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A question for a planner. The empty scenario asks for the plan of the input as it is."""

    what_ifs: tuple[AssumedChange, ...] = ()
    """Objects to replace, remove or update."""
    destroy: bool = False
    targets: tuple[Address, ...] = ()
    edits: tuple[Edit, ...] = ()
    """Edits to the configuration, which are made in memory."""
    engine: Engine | None = None
    """Another engine or version than the workspace's own."""
    upgrades: tuple[Upgrade, ...] = ()
    """Other versions of modules, providers or the engine. `Inputs.for_scenario` brings in their files, so they also
    hold for all that rules and fixes then ask the same planner."""
    base: bool = False
    """Plan the configuration that was last applied, in place of the new one."""
    dependents: Dependents | None = None
    """What a planner that has no values assumes of the dependents of a what-if. By default it tries each assumption."""
    only_actions_of: frozenset[Resource] = frozenset()
    """A prediction may then leave out other blocks, the reasons for a replacement, and what the engine refuses."""

    @classmethod
    def parse(
        cls,
        asked: Mapping[Effect, Iterable[str]],
        destroy: bool = False,
        targets: Iterable[str] = (),
        upgrades: Iterable[Upgrade] = (),
    ) -> Self:
        """From addresses as a user writes them."""
        what_ifs = tuple(AssumedChange(effect, address) for effect in asked for address in _parsed(asked[effect]))
        if destroy and what_ifs:
            raise InputError(
                "a destroy removes everything, so it cannot be combined with replacing, removing or updating a resource"
            )
        return cls(what_ifs=what_ifs, destroy=destroy, targets=_parsed(targets), upgrades=tuple(upgrades))

    @property
    def is_what_if(self) -> bool:
        return bool(self.what_ifs or self.destroy)

    @property
    def steps(self) -> tuple[Step, ...]:
        """The what-if, as a finding shows it."""
        if self.destroy:
            return (Step("destroy", ""),)
        return tuple(Step(what_if.effect, str(what_if.address)) for what_if in self.what_ifs)

    @cached_property
    def removed(self) -> tuple[Address, ...]:
        return tuple(what_if.address for what_if in self.what_ifs if what_if.effect == "remove")

    @cached_property
    def cut(self) -> frozenset[str]:
        """The resources and module calls that are taken out of the configuration whole."""
        return frozenset(address.block for address in self.removed if address == Address.whole(address.block))

    def effects_on(self, block: Resource, address: Address) -> set[Effect]:
        if not self.what_ifs:
            return set()
        what_ifs = (*self._by_block.get(block, ()), *self._by_block.get("", ()))
        return {item.effect for item in what_ifs if item.address.covers(block, address.module, address.key)}

    def without_removed(self, configuration: Configuration) -> Configuration:
        if not self.cut:
            return configuration
        modules = {
            path: replace(
                module,
                declarations={
                    name: item for name, item in module.declarations.items() if join(path, name) not in self.cut
                },
            )
            for path, module in configuration.modules.items()
            if not any(is_within(path, removed) for removed in self.cut)
        }
        return replace(configuration, modules=modules)

    @cached_property
    def _by_block(self) -> dict[str, list[AssumedChange]]:
        """What-ifs that name a module stand under the empty name."""
        return grouped((item.address.block if item.address.resource else "", item) for item in self.what_ifs)


def _parsed(addresses: Iterable[str]) -> tuple[Address, ...]:
    return tuple(parse_address(text.strip()) for text in ([addresses] if isinstance(addresses, str) else addresses))
