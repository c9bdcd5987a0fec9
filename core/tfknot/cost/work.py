"""The engine's work on one plan, in units that each take a constant time, and what in the workspace brings it."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from tfknot.report import TimeCauseKind

WorkUnit = Literal[
    "start",
    # Instances. Each is looked up in the list of all changes, hence the pairs.
    "instance",
    "instance_pair",
    "stored_instance",
    "sibling_pair",  # The block's whole state is copied for each of its instances.
    # Nodes of the graph, which is built to validate, to plan and, if there are changes, to check the apply.
    "block",
    "value",
    "call",
    "call_node",  # To find a module's contents, older engines go through every node.
    "walked_edge",
    "ancestor",
    # Instances of modules, and of their variables, locals and outputs.
    "module_instance",
    "module_instance_pair",
    "value_instance",
    "output_instance",
    "output_pair",  # Some engines keep all outputs in one list.
    "reference",
    # A reference to a block, however it is indexed, rebuilds the value of all its instances.
    "decoded",
    "decoded_change",  # Some engines search all changes for each of those instances,
    "searched_change",  # others search them once for each reference,
    "copied_change",  # and copy the block's changes in every instance of its module.
    "gathered_output",
    "searched_output",
    # Every instance of a resource evaluates the whole `for_each` again.
    "map_key",
    "built_key",
    "object_key",
    "set_comparison",
    "built_set_comparison",
    # `distinct` compares each item with all that it has kept so far.
    "compared_item",
    "compared_attribute",
    # The dependencies that are stored with each instance, and sorted each time that it is written.
    "dependency",
    "module_dependency",  # A longer address takes longer to parse and to compare.
    "new_dependency",
    # A data source searches all changes for each block that `depends_on` makes it wait for.
    "awaited_block",
    "awaited_change",
    # A change, and its apply graph.
    "created",
    "changed",
    "changed_pair",
    "apply_edge",
    "skipped_pair",
    "destroy_edge",
    "reduced_edge",
    "assumed_reference",  # A state shows no references, so each destroy edge stands for a share of one.
    # After each edge between provider configurations, older engines search the whole graph for a cycle,
    "searched_edge",
    "searched_instance",
    "searched_node",
    "checked_edge",  # and newer ones only what lies below it.
    # Providers are measured apart, in seconds.
    "provider_second",
]


class Origin(Struct, frozen=True, cache_hash=True, gc=False):
    """The thing in a workspace, such as a resource or a reference, that causes a part of a plan's work."""

    kind: TimeCauseKind
    address: str = ""
    target: str = ""
    """What a reference reads."""
    via: str = ""
    file: str = ""
    line: int = 0
    """A reference's position. Other work is placed at its address's declaration."""
    indexes_own_collection: bool = False
    """The reference has a computed index into the very block that its `for_each` goes through."""


class Work:
    """The engine's work on one plan, counted by kind of unit and by origin."""

    def __init__(self) -> None:
        self.units: dict[WorkUnit, dict[Origin, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, origin: Origin, unit: WorkUnit, count: float) -> None:
        if count:
            self.units[unit][origin] += count

    def totals(self) -> dict[WorkUnit, float]:
        return {unit: sum(counts.values()) for unit, counts in self.units.items()}

    def seconds(self, rates: dict[WorkUnit, float]) -> dict[Origin, float]:
        found: dict[Origin, float] = defaultdict(float)
        for unit, counts in self.units.items():
            for origin, count in counts.items():
                found[origin] += rates[unit] * count
        return found
