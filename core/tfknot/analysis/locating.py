"""Finds where a finding's blocks stand in the code that the team can edit."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from tfknot.addrs import is_provider, join, parse_provider, split_module, without_keys
from tfknot.graph.configuration.ownership import Ownership
from tfknot.model import Configuration, Declaration
from tfknot.readers.lock_file import short_source
from tfknot.report import Finding, Location, Report

_MOST_LOCATIONS = 10


def with_locations(report: Report, configuration: Configuration, base: Configuration | None = None) -> Report:
    """A block that the change deletes is placed where the `base` has it."""
    located = (
        replace(item, locations=locations_in(item, configuration) or locations_in(item, base or Configuration()))
        for item in report.findings
    )
    return replace(report, findings=tuple(located))


def locations_in(finding: Finding, configuration: Configuration) -> tuple[Location, ...]:
    ownership = Ownership(configuration)
    # A rule that knows the very line has said so, which helps only in code that the team can edit.
    if finding.locations and not any(ownership.remote_call(item.address) for item in finding.locations):
        return finding.locations
    found: dict[tuple[str, int], Location] = {}
    # A plan that failed on a deferred read has replaced nothing, so only the chain names a block.
    for address in finding.addresses or [link.target for link in finding.chain or ()]:
        for name, item in islice(_declarations(ownership.remote_call(address) or address, configuration), 1):
            found.setdefault((item.file, item.line), Location(address=name, file=item.file, line=item.line))
        if len(found) == _MOST_LOCATIONS:
            break
    return tuple(found.values())


def _declarations(address: str, configuration: Configuration) -> Iterator[tuple[str, Declaration]]:
    """Its own, and then those of the calls around it, which stand in for a block that was removed."""
    path, name = _module_and_name(address, configuration)
    while name or path:
        if (item := configuration.declaration(join(path, name))) and item.file:
            yield join(path, name), item
        path, name = split_module(path)


def _module_and_name(address: str, configuration: Configuration) -> tuple[str, str]:
    if not is_provider(address):
        return split_module(without_keys(address))
    provider = parse_provider(address)
    module = configuration.modules.get(provider.module)
    sources = module.provider_sources if module else {}
    local = next(
        (name for name, source in sources.items() if short_source(source) == short_source(provider.source)),
        provider.type,
    )
    return provider.module, join("provider", local, provider.alias)
