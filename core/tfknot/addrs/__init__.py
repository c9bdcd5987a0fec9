"""The addresses of modules, resources and providers. No other package takes one apart.

`ModulePath`, `ModuleInstance` and `Resource` are strings, because large states hold many and they are stored as they
are. The functions that take them apart cache their results. The other types are tuples of their parts.
"""

# mypy: implicit-reexport
# ruff: noqa: F401 - other packages take these names from here

from tfknot.addrs.instances import Address, ResourceInstance, parse_address, parse_module
from tfknot.addrs.keys import Key, before_first_key, has_keys, spell_key, unquote, without_keys
from tfknot.addrs.logged import LoggedNode
from tfknot.addrs.modules import (
    ROOT,
    CallStep,
    ModuleInstance,
    ModulePath,
    child_instance,
    enclosing_modules,
    instance_of_calls,
    is_within,
    join,
    manifest_key,
    module_calls,
    module_of,
    module_path,
    name_in_module,
    parent_module,
    path_of_manifest_key,
    root_unit,
    split_module,
    top_module,
)
from tfknot.addrs.names import AddressKind, Resource, is_managed, kind_of, label_of, resource_type, words_of
from tfknot.addrs.providers import (
    BUILT_IN_SOURCES,
    LocalProvider,
    ProviderAddress,
    are_aliases,
    is_provider,
    parse_provider,
    short_provider,
)
