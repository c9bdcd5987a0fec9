"""Finds the declarations whose share of a plan's time shows only in their values."""

from collections.abc import Iterator

from tfknot.addrs import enclosing_modules, join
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
    stored = {path for path, item in configuration.all_declarations() if item.kind in ("resource", "data")}
    holding = {call for path in stored for call in enclosing_modules(path)}
    for path, item in configuration.all_declarations():
        is_computed = item.kind == "module" and item.repetition and item.literal_size is None
        if is_computed and (call := join(path, item.name)) not in holding:
            yield call
