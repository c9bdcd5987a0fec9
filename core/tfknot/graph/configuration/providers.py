"""Which provider configuration a block uses."""

from collections.abc import Iterable

from tfknot.addrs import (
    BUILT_IN_SOURCES,
    LocalProvider,
    ModulePath,
    ProviderAddress,
    parent_module,
    parse_provider,
    split_module,
)
from tfknot.engine import Engine
from tfknot.model import Configuration, Declaration, Module


class ProviderResolver:
    """Finds the provider configuration that a resource uses, through the module calls above it."""

    def __init__(self, configuration: Configuration, engine: Engine, in_use: Iterable[str]) -> None:
        """`in_use` gives the spellings of the state and the plan, which win over what the engine would write."""
        self._modules = configuration.modules
        self._behaviour = engine.behaviour
        self._spellings = {_identity(parse_provider(provider)): provider for provider in in_use}
        self._resolved: dict[tuple[str, str], str] = {}
        self.declared: dict[str, tuple[str, Declaration]] = {}
        """The module path and the block of each provider configuration that has one."""
        for path, module in self._modules.items():
            for item in module.declarations.values():
                if item.kind == "provider":
                    address = self._address(path, item.name)
                    if item.arguments or item.references or self._passed(address) is None:
                        self.declared[self._spell(address)] = (path, item)

    def resolve(self, path: str, local_name: str) -> str:
        if (path, local_name) not in self._resolved:
            address = self._address(path, local_name)
            while address.module and self._spell(address) not in self.declared:
                address = self._passed(address) or address._replace(module=parent_module(address.module))
            self._resolved[path, local_name] = self._spell(address)
        return self._resolved[path, local_name]

    def _passed(self, address: ProviderAddress) -> ProviderAddress | None:
        """What the module call hands over under this name."""
        if not address.module:
            return None
        parent, name = split_module(address.module)
        call = self._modules.get(parent, Module()).declarations.get(name)
        for inner, outer in ((call and call.passed_providers) or {}).items():
            if outer and self._address(address.module, inner) == address:
                return self._address(parent, outer)
        return None

    def _address(self, path: str, local_name: str) -> ProviderAddress:
        name, alias = LocalProvider.parse(local_name)
        if not self._behaviour.providers_have_sources:
            return ProviderAddress(ModulePath(path), name, alias)
        default = BUILT_IN_SOURCES[0] if name == "terraform" else name
        parts = self._modules.get(path, Module()).provider_sources.get(name, default).split("/")
        source = "/".join([*(self._behaviour.registry, "hashicorp")[: max(3 - len(parts), 0)], *parts])
        return ProviderAddress(ModulePath(path), source, alias)

    def _spell(self, address: ProviderAddress) -> str:
        known = self._spellings.get(_identity(address)) or self._spellings.get(address._replace(source=address.type))
        return known or str(address)


def _identity(address: ProviderAddress) -> ProviderAddress:
    """The two engines fetch one provider from different registries."""
    return address._replace(source="/".join(address.source.split("/")[-2:]))
