"""Upgrades the source of a Terragrunt unit, which is fetched before the core sees any module call."""

from collections.abc import Sequence
from pathlib import Path

from tfknot import Diagnostic, Engine
from tfknot.options import ModuleFinder
from tfknot.readers.upgrade import Upgrade
from tfknot.report import Report
from tfknot_connectors.errors import MissingFolderError
from tfknot_connectors.modules.addresses import UNIT_SOURCE, as_module_call, split_folder
from tfknot_connectors.modules.cache import with_missing_folder
from tfknot_connectors.predicting import NoPlanError


class UnitUpgrader:
    """A `ModuleFinder` that gives the new version where a unit's `terraform.source` is an upgraded module."""

    def __init__(self, modules: ModuleFinder, upgrades: Sequence[Upgrade] = ()) -> None:
        self._modules = modules
        self._upgrades = upgrades
        self.unit_call: tuple[str, str] | None = None
        """The source and version that the unit asked for, as a module call would write them."""

    @property
    def has_upgraded(self) -> bool:
        return bool(self.unit_call and self.upgrade_of(self.unit_call[0]))

    def upgrade_of(self, source: str) -> Upgrade | None:
        return next((each for each in self._upgrades if each.moves_module(_as_call(source)[0])), None)

    def __call__(self, key: str, source: str, constraint: str) -> Path | None:
        if key != UNIT_SOURCE:
            return self._modules(key, source, constraint)
        self.unit_call = _as_call(source)
        written, upgrade = self.unit_call[0], self.upgrade_of(source)
        if upgrade is None:
            return self._modules(key, source, constraint)
        if isinstance(upgrade.to, str):
            return self._modules(key, *upgrade.rewritten(written))
        subfolder = "" if upgrade.names_subfolder else split_folder(written.partition("?")[0])[1]
        return upgrade.to.resolve() / subfolder


def without_source_folder(error: MissingFolderError, engine: Engine | None = None) -> Report:
    """For a unit whose source lacks its folder after an upgrade."""
    return with_missing_folder(NoPlanError(Diagnostic.of("unit-unseen", reason=str(error)), engine).report)


def _as_call(source: str) -> tuple[str, str]:
    return as_module_call(source) if source.startswith("tfr://") else (source, "")
