"""Makes the table of one provider."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tfknot.providers.tables import Schema
from tfknot_connectors.learning.offline import OfflineSetup, known_settings, refusing_server
from tfknot_connectors.learning.plugin import ANSWER_SECONDS, Plugin, SettingsRefusedError
from tfknot_connectors.learning.probes import Probes
from tfknot_connectors.learning.protocol import declared_schema

_HUGE_SCHEMA_BYTES = 150_000
_MOST_HUNG_IN_A_ROW = 5


@contextmanager
def running(program: Path, source: str, answer_seconds: float = ANSWER_SECONDS) -> Iterator[Plugin]:
    """`source` is as `short_source` spells it."""
    with refusing_server() as url, ExitStack() as stack:
        try:
            setup = OfflineSetup(url, known_settings(source, url))
            plugin = stack.enter_context(Plugin(program, setup, answer_seconds))
        except SettingsRefusedError:
            plugin = stack.enter_context(Plugin(program, OfflineSetup(url, None), answer_seconds))
        yield plugin


def measure_provider(plugin: Plugin, progress: Callable[[str], None]) -> dict[str, Schema]:
    declared = plugin.schemas
    schemas = {"provider": declared_schema(declared.provider)}
    for prefix, entries in (("data.", declared.data_sources), ("ephemeral.", declared.ephemerals)):
        schemas |= {prefix + entry.name: declared_schema(entry.schema) for entry in entries}
    hung_in_a_row = 0
    for number, entry in enumerate(sorted(declared.resources, key=lambda entry: str(entry.name)), 1):
        progress(f"type {number} of {len(declared.resources)}")
        # A provider that hangs on every type would otherwise take hours.
        if hung_in_a_row >= _MOST_HUNG_IN_A_ROW:
            schemas[entry.name] = Probes(plugin, entry.name, declared_schema(entry.schema)).result()
            continue
        hangs = plugin.hangs
        is_huge = entry.ByteSize() > _HUGE_SCHEMA_BYTES
        probes = Probes(plugin, entry.name, declared_schema(entry.schema, shallow=is_huge))
        schemas[entry.name] = probes.measure(thorough=not is_huge)
        hung_in_a_row = hung_in_a_row + 1 if plugin.hangs > hangs else 0
    return schemas
