"""Which versions of the engine and of each provider a configuration asks for."""

from collections import defaultdict
from typing import NamedTuple

from tfknot.engine import Engine
from tfknot.hcl.syntax import Attribute, Value
from tfknot.model import Module
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.merging import is_override
from tfknot.readers.configuration.versions import version_numbers
from tfknot.readers.lock_file import short_source


class Constraint(NamedTuple):
    """A version constraint, and where it is written."""

    text: str
    at: Attribute


def provider_source(module: Module, local_name: str) -> str:
    """As `short_source` spells it."""
    return short_source(module.provider_sources.get(local_name, local_name))


def provider_constraints(loaded: LoadedConfiguration) -> dict[str, list[Constraint]]:
    """Those of all modules, by the provider's short source."""
    found: dict[str, list[Constraint]] = defaultdict(list)
    for path, merged in loaded.distinct_modules.items():
        model = loaded.configuration.modules[path]
        for name, entry in merged.required_providers().items():
            asked = entry.value.get("version", "") if isinstance(entry.value, dict) else entry.value
            found[provider_source(model, name)] += _constraint(asked, entry)
        for block in merged.blocks.values():
            if block.type == "provider" and (version := block.attributes.get("version")):
                found[provider_source(model, block.labels[0])] += _constraint(version.value, version)
    # A root module's exact pin is the version in use, which the upgrade replaces. A range is a rule, and stays.
    for upgrade in (each for each in loaded.upgrades if each.kind == "provider"):
        own = dict(loaded.modules[""].files)
        pins = [item for item in found[upgrade.name] if item.at.file in own and version_numbers(item.text.lstrip("= "))]
        found[upgrade.name] = [item for item in found[upgrade.name] if item not in pins]
    return dict(found)


def engine_constraints(loaded: LoadedConfiguration, engine: Engine, *, is_certain: bool) -> list[Constraint]:
    """OpenTofu 1.12 ignores `required_version` in a .tf file, and may be the release that runs unless `is_certain`."""
    is_tofu = engine.name == "opentofu"
    heeds_tf_files = not is_tofu or (is_certain and engine.numbers < (1, 12, 0))
    found = []
    for merged in loaded.distinct_modules.values():
        asked = [item for block in merged.others if (item := block.attributes.get("required_version"))]
        asked = [item for item in asked if is_override(item.file)][-1:] or asked
        asked = [item for item in asked if heeds_tf_files or ".tofu" in item.file]
        lists = (inner for block in merged.others if is_tofu for inner in block.children("compatible_with"))
        asked += [block.attributes["opentofu"] for block in lists if "opentofu" in block.attributes]
        found += [constraint for item in asked for constraint in _constraint(item.value, item)]
    return found


def _constraint(value: Value, at: Attribute) -> list[Constraint]:
    """What is no string or number is kept as a text that is no constraint. A decimal number has no outline."""
    if value in ("", None):
        return []
    return [Constraint(str(value) if isinstance(value, str | int) else "?", at)]
