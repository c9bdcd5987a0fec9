"""One `Provider` for each provider configuration of a workspace."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tfknot.addrs import join, parse_provider
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.model import Diagnostic
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.outcomes import Outcomes
from tfknot.providers.catalog import Catalog, schema_name
from tfknot.providers.planning import Provider
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.requirements import provider_constraints
from tfknot.readers.configuration.versions import satisfies, version_numbers
from tfknot.readers.lock_file import short_source
from tfknot.wording import listed

_META_ARGUMENTS = frozenset({"alias", "version", "for_each"})
_LOWER_BOUND = re.compile(r"(?:^|,)\s*(?:>=|>|~>|=)?\s*([0-9][0-9.]*)")


class Providers:
    """The providers of one configuration, each with the tables that fit its version."""

    def __init__(
        self, loaded: LoadedConfiguration, instances: Callable[[str], list[ModuleScope]], learnt: Path | None
    ) -> None:
        """`instances` gives those of the module at a path. `learnt` is the folder of learnt tables."""
        self._loaded = loaded
        self._instances = instances
        self._learnt = learnt
        self._asked = provider_constraints(loaded)
        self._catalogs: dict[str, Catalog] = {}
        self._configured: dict[str, Provider] = {}

    def get(self, spelling: str) -> Provider:
        if spelling not in self._configured:
            address = parse_provider(spelling)
            catalog = self.catalog(address.source)
            configuration = self._configuration(address.module, catalog.source, address.alias)
            self._configured[spelling] = Provider(catalog, configuration)
        return self._configured[spelling]

    def catalog(self, source: str) -> Catalog:
        if source not in self._catalogs:
            entry = self._loaded.locks.get(source)
            version = entry.version if entry else self._lowest_allowed(short_source(source))
            self._catalogs[source] = Catalog(source, version, locked=entry is not None, learnt=self._learnt)
        return self._catalogs[source]

    def missing_tables(self, outcomes: Outcomes) -> Iterator[Diagnostic]:
        """For each provider whose table would settle a doubt: it has none, or one that lacks the type or argument."""
        unmeasured: dict[str, set[str]] = defaultdict(set)
        for kind, *path in filter(None, (cause.attribute for cause in outcomes.doubt_causes)):
            unmeasured[kind].update(path[:1])
        kinds: dict[str, set[str]] = defaultdict(set)
        for block, spelling in {(each.block, each.provider) for each in outcomes.changes if each.alternatives}:
            if (kind := schema_name(block)) in unmeasured:
                catalog = self.catalog(parse_provider(spelling).source)
                schema = catalog.schema(kind)
                if not (catalog.exact or catalog.is_built_in or (schema and unmeasured[kind] <= schema.fields.keys())):
                    kinds[catalog.source].add(kind)
        for source in sorted(kinds):
            yield Diagnostic.of("provider-not-learnt", source, types=listed(sorted(kinds[source])))

    def upgrades_since(self, base: "Providers") -> Iterator[Diagnostic]:
        """For each provider in use that the change takes to another version. Only a table shows what that does."""
        for source, catalog in sorted(self._catalogs.items()):
            if catalog.version and not catalog.is_built_in and self._differs_from(base, source, catalog.version):
                yield Diagnostic.of("provider-upgraded", catalog.source, version=catalog.version)
                if not catalog.at(catalog.version).exact:
                    yield Diagnostic.of("provider-upgrade-not-measured", catalog.source, version=catalog.version)

    def changes_since(self, base: "Providers", spellings: Iterable[str]) -> dict[str, str]:
        """What of these may differ from the base. With no lock file, any edit of a constraint can bring a release."""
        found = {}
        for spelling in spellings:
            source = parse_provider(spelling).source
            new, old = self._loaded.locks.get(source), base._loaded.locks.get(source)
            constraints = [set(each._constraints(short_source(source))) for each in (self, base)]
            if new.version != old.version if new and old else constraints[0] != constraints[1]:
                found[spelling] = "version"
            elif not self.get(spelling).is_configured_as(base.get(spelling)):
                found[spelling] = "configuration"
        return found

    def _differs_from(self, base: "Providers", source: str, version: str) -> bool:
        before = base._loaded.locks.get(source)
        if before and self._loaded.locks.get(source):
            return version_numbers(before.version) != version_numbers(version)
        if any(upgrade.moves_provider(source) for upgrade in self._loaded.upgrades):
            return True
        # With no lock file `version` is only the lowest that is allowed, so a looser constraint changes nothing.
        lowest = before.version if before else base._lowest_allowed(short_source(source))
        if not lowest or (version_numbers(version) or ()) <= (version_numbers(lowest) or ()):
            return False
        return bool(before) or not all(satisfies(version, each) for each in base._constraints(short_source(source)))

    def _configuration(self, path: str, source: str, alias: str) -> dict[str, Value]:
        # A module with a provider block cannot be repeated, so it has one instance.
        for module in self._instances(path)[:1] if path in self._loaded.modules else ():
            for name in self._local_names(path, source):
                if body := module.source.merged.blocks.get(join("provider", name, alias)):
                    hidden = unseen(UnseenCause("expression", f"the for_each of {join('provider', name, alias)}"))
                    bindings: dict[str, Value] = {"each": {"key": hidden, "value": hidden}}
                    return evaluate_body(module.scope, body, bindings, _META_ARGUMENTS)
        return {}

    def _local_names(self, path: str, source: str) -> list[str]:
        required = self._loaded.configuration.modules[path].provider_sources
        names = [name for name, other in required.items() if short_source(other) == source]
        return names or [source.rpartition("/")[2]]

    def _lowest_allowed(self, source: str) -> str | None:
        bounds = (bound for constraint in self._constraints(source) for bound in _LOWER_BOUND.findall(constraint))
        return max(bounds, key=lambda bound: version_numbers(bound) or (), default=None)

    def _constraints(self, source: str) -> list[str]:
        return [constraint.text for constraint in self._asked.get(source, ())]
