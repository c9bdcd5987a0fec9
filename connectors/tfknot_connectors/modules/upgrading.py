"""Upgrades the source of a Terragrunt unit, which is fetched before the core sees any module call."""

from collections.abc import Sequence
from pathlib import Path

from tfknot.options import ModuleFinder
from tfknot.readers.upgrade import Upgrade
from tfknot_connectors.modules.addresses import UNIT_SOURCE, as_module_call, split_folder


class UnitUpgrader:
    """A `ModuleFinder` that gives the new version where a unit's `terraform.source` is an upgraded module."""

    def __init__(self, modules: ModuleFinder, upgrades: Sequence[Upgrade] = ()) -> None:
        self._modules = modules
        self._upgrades = upgrades
        self.unit_call: tuple[str, str] | None = None
        """The source and version that the unit asked for, as a module call would write them."""
        self.has_upgraded = False

    def __call__(self, key: str, source: str, constraint: str) -> Path | None:
        if key != UNIT_SOURCE:
            return self._modules(key, source, constraint)
        self.unit_call = as_module_call(source) if source.startswith("tfr://") else (source, constraint)
        written = self.unit_call[0]
        upgrade = next((each for each in self._upgrades if each.moves_module(written)), None)
        if upgrade is None:
            return self._modules(key, source, constraint)
        self.has_upgraded = True
        if isinstance(upgrade.to, str):
            return self._modules(key, *upgrade.rewritten(written))
        subfolder = "" if upgrade.names_subfolder else split_folder(written.partition("?")[0])[1]
        return upgrade.to.resolve() / subfolder
