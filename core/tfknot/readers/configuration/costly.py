"""Finds the declarations whose share of a plan's time shows only in their values."""

from collections.abc import Iterator

from tfknot.addrs import join, parent_module
from tfknot.hcl.walker import attributes_in
from tfknot.model import Configuration
from tfknot.readers.configuration.loader import LoadedConfiguration


def distinct_callers(loaded: LoadedConfiguration) -> Iterator[str]:
    """The addresses of the locals and blocks that call `distinct`."""
    for path, module in loaded.modules.items():
        if any(b"distinct" in text for _, text in module.files):
            for name, body in module.merged.declared():
                if any("distinct" in attribute.functions for _, attribute in attributes_in(body)):
                    yield join(path, name)


def repeated_without_resources(configuration: Configuration) -> Iterator[str]:
    """The calls with a computed `count` or `for_each` whose instances leave nothing in a state."""
    holding = set()
    for path, module in configuration.modules.items():
        has_resources = any(item.kind in ("resource", "data") for item in module.declarations.values())
        while has_resources and path:
            holding.add(path)
            path = parent_module(path)
    for path, module in configuration.modules.items():
        for item in module.declarations.values():
            is_computed = item.kind == "module" and item.repetition and item.literal_size is None
            if is_computed and (call := join(path, item.name)) not in holding:
                yield call
