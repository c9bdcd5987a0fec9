"""Keeps a branch from showing what `get_env` gives, since one environment holds the secrets of many units.

What a unit passes on is harmless if the base passes on the same, or if it stays the same with the environment hidden.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from tfknot.errors import InputError
from tfknot.lang.values import fingerprint
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.terragrunt.units import TerragruntUnit, read_inputs, read_unit

_PartsOf = Callable[[RepositoryRevision, str], Mapping[str, object]]


def read_unit_discreetly(site: RepositoryRevision, folder: str) -> TerragruntUnit:
    """A source, a generated file or an argument can show a value anywhere, so a new use there stays unseen."""
    is_new_use = _new_uses(site, folder, _unit_parts)
    return read_unit(replace(site, hides_environment=True) if is_new_use else site, folder)


def inputs_to_hide(site: RepositoryRevision, folder: str) -> frozenset[str]:
    """These keep their values, and count as sensitive variables."""
    return _new_uses(site, folder, _inputs)


def _new_uses(site: RepositoryRevision, folder: str, parts_of: _PartsOf) -> frozenset[str]:
    if site.base is None or not site.environment:
        return frozenset()
    parts = parts_of(site, folder)
    for harmless in (replace(site, files=site.base), replace(site, hides_environment=True)):
        with suppress(InputError):
            known = parts_of(harmless, folder) if parts else {}
            parts = {name: part for name, part in parts.items() if known.get(name) != part}
    return frozenset(parts)


def _unit_parts(site: RepositoryRevision, folder: str) -> dict[str, object]:
    unit = read_unit(site, folder)
    generated = {f"generate {name}": file for name, file in unit.generated.items()}
    return {**generated, "source": (unit.module_folder, unit.remote_source), "arguments": unit.arguments}


def _inputs(site: RepositoryRevision, folder: str) -> dict[str, object]:
    inputs = read_inputs(site, folder)
    known = {name.removeprefix("TF_VAR_"): text for name, text in inputs.environment.items()}
    return {**known, **{name: fingerprint(value) for name, value in inputs.values.items()}}
