"""The what-ifs and targets that come on top of a prediction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tfknot.formats.addresses import Address, is_within, join
from tfknot.formats.model import Block, Configuration
from tfknot.graph.changes.whatif import Edit, Effect


@dataclass(frozen=True)
class Request:
    """What a plan is asked for, beyond its configuration."""

    edits: Sequence[Edit] = ()
    destroy: bool = False
    targets: Sequence[Address] = ()
    reads_at_once: bool = False
    """No read waits for a pending change. The engine has no such option: it shows what the waiting brings."""

    @cached_property
    def removes(self) -> bool:
        return any(edit.effect == "remove" for edit in self.edits)

    @cached_property
    def cut(self) -> frozenset[str]:
        """The blocks and module calls that are taken out of the configuration whole."""
        removed = (edit.address for edit in self.edits if edit.effect == "remove")
        return frozenset(address.block for address in removed if "[" not in str(address))

    def effects_on(self, block: Block, address: Address) -> set[Effect]:
        if not self.edits:
            return set()
        edits = (*self._by_block.get(block, ()), *self._by_block.get("", ()))
        return {edit.effect for edit in edits if edit.address.covers(block, address.module, address.key)}

    def edited(self, configuration: Configuration) -> Configuration:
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
    def _by_block(self) -> dict[str, list[Edit]]:
        """Those that name a module stand under the empty name."""
        found = defaultdict(list)
        for edit in self.edits:
            found[edit.address.block if edit.address.resource else ""].append(edit)
        return found
