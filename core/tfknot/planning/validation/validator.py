"""Runs the checks that need no values over a whole configuration."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from tfknot.addrs import LocalProvider, enclosing_modules, join, kind_of, parse_provider, resource_type, split_module
from tfknot.engine import Engine
from tfknot.graph.configuration.nodes import RESOURCE_KINDS
from tfknot.graph.configuration.providers import ProviderResolver
from tfknot.graph.state.moves import find_moves
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.environment import Environment
from tfknot.lang.evaluation import Scope
from tfknot.model import Declaration, Diagnostic, State
from tfknot.options import Limits
from tfknot.planning.validation.blocks import malformed
from tfknot.planning.validation.calls import Callee, forbids_providers, wrong_arguments, wrong_providers
from tfknot.planning.validation.constraints import pinned_engine, wrong_engine, wrong_provider
from tfknot.planning.validation.diagnostics import Refusals, refusal
from tfknot.planning.validation.features import Features
from tfknot.planning.validation.refactorings import wrong_refactorings
from tfknot.planning.validation.references import ReferenceCheck
from tfknot.planning.validation.schemas import ProviderRelease
from tfknot.planning.validation.settings import malformed_settings
from tfknot.planning.validation.variables import malformed_variable
from tfknot.providers.catalog import BuiltInTable, Catalog, schema_name
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.requirements import engine_constraints, provider_constraints, provider_source
from tfknot.readers.configuration.versions import can_be_met, is_constraint
from tfknot.readers.lock_file import LockedProvider, short_source

_MOST_OF_A_KIND = 20


def validate(
    loaded: LoadedConfiguration,
    engine: Engine,
    limits: Limits,
    *,
    is_version_given: bool = False,
    state: State | None = None,
    learnt: Path | None = None,
) -> tuple[Diagnostic, ...]:
    """`state` is the one that the configuration is to be applied to. `learnt` is the folder of learnt tables."""
    certain = engine if is_version_given else pinned_engine(loaded, engine)
    validator = _Validator(loaded, certain or engine, certain is not None, limits, learnt)
    by_code: dict[str, list[Diagnostic]] = defaultdict(list)
    # A module that is called many times is one piece of text, and a line is seldom wrong in two ways.
    seen = set()
    for item in validator.refusals(state):
        mistake = (item.file or item.address, item.line, item.arguments.get("name", item.code))
        if mistake not in seen and len(by_code[item.code]) < _MOST_OF_A_KIND:
            seen.add(mistake)
            by_code[item.code].append(item)
    return tuple(item for found in by_code.values() for item in found)


class _Validator:
    def __init__(
        self, loaded: LoadedConfiguration, engine: Engine, is_certain: bool, limits: Limits, learnt: Path | None
    ) -> None:
        """`is_certain` says that this very release of the engine will run."""
        self._loaded = loaded
        self._models = loaded.configuration.modules
        self._engine = engine
        self._is_certain = is_certain
        self._features = Features(engine, is_certain=is_certain)
        self._learnt = learnt
        self._constants = Scope(Environment(engine, None, limits, syntax=loaded.parser.syntax))
        self._constraints = provider_constraints(loaded)
        self._releases: dict[str, ProviderRelease] = {}
        if not engine.behaviour.is_newer_than_model:
            built_in = BuiltInTable()
            self._releases["hashicorp/terraform"] = ProviderRelease("terraform", [built_in], built_in.version, [])
        self._callees: dict[int, Callee] = {}
        self._resolver = ProviderResolver(loaded.configuration, engine, ())

    def refusals(self, state: State | None) -> Refusals:
        for merged in self._loaded.distinct_modules.values():
            yield from merged.refusals
        yield from wrong_engine(self._loaded, self._engine, is_certain=self._is_certain)
        # The language had other rules before 1.0.
        asked = [item.text for item in engine_constraints(self._loaded, self._engine, is_certain=True)]
        if self._engine.numbers < (1, 0, 0) or not can_be_met([*filter(is_constraint, asked), ">= 1.0.0"]):
            return
        for source, constraints in self._constraints.items():
            yield from wrong_provider(source, constraints, self._locked(source), is_upgraded=self._is_upgraded(source))
        for path in self._loaded.distinct_modules:
            yield from self._module(path)
        for path in filter(None, self._loaded.modules):
            yield from _at(path, self._call(path))
        yield from self._provider_blocks()
        yield from self._stored(state) if state else ()

    def _module(self, path: str) -> Refusals:
        merged, references = self._loaded.modules[path].merged, self._references(path)
        yield from merged.old_syntax
        yield from malformed_settings(merged)
        for name, block in merged.declared():
            yield from _at(join(path, name), self._block(path, name, block, references))
        for block in (*merged.blocks.values(), *merged.others):
            yield from _at(path, self._features.check_block(block, path))
        for block in merged.others:
            yield from _at(path, malformed(block))
            if block.type in ("import", "action"):
                yield from _at(path, references.of_block("", block))
        is_recent = not self._is_certain or self._engine.numbers >= (1, 10, 0)
        takes_prefix = self._engine.name == "terraform" and is_recent
        yield from _at(path, wrong_refactorings(path, merged, self._loaded.configuration, takes_prefix))
        yield from _at(path, self._features.check_names(self._models[path]))

    def _references(self, path: str) -> ReferenceCheck:
        def check_attribute(resource: Declaration, name: str, at: Attribute) -> Refusals:
            return self._release_of(path, resource).check_attribute(schema_name(resource.name), name, at)

        return ReferenceCheck(self._models[path], self._features, check_attribute)

    def _block(self, path: str, name: str, block: Body, references: ReferenceCheck) -> Refusals:
        yield from malformed_variable(block, self._constants) if block.type == "variable" else malformed(block)
        if block.type != "provider":
            yield from references.of_block(name, block)
        if block.type in RESOURCE_KINDS:
            release = self._release_of(path, self._models[path].declarations[name])
            yield from release.check_block(schema_name(name), block)

    def _call(self, path: str) -> Refusals:
        caller, name = split_module(path)
        call, callee = self._call_block(path), self._callee(path)
        yield from wrong_arguments(call, name, callee)
        yield from wrong_providers(call, self._models[caller].declarations[name], self._models[caller], callee)
        for outer in enclosing_modules(path) if callee.configured else ():
            if meta := forbids_providers(block := self._call_block(outer)):
                yield refusal("module-has-provider", block.attributes[meta], name=meta, module=path)

    def _call_block(self, path: str) -> Body:
        caller, name = split_module(path)
        return self._loaded.modules[caller].merged.blocks[name]

    def _callee(self, path: str) -> Callee:
        merged = self._loaded.modules[path].merged
        if id(merged) not in self._callees:
            self._callees[id(merged)] = Callee(merged, self._models[path])
        return self._callees[id(merged)]

    def _provider_blocks(self) -> Refusals:
        """An alias must be declared or passed. The engine reads only the provider blocks that something uses."""
        used = set()
        for path, model in self._models.items():
            for item in {item.provider or item.name: item for item in model.declarations.values()}.values():
                if item.provider:
                    used.add(self._resolver.resolve(path, item.provider))
                for name in (item.provider, *(item.passed_providers or {}).values()):
                    if "." in name and not self._has_alias(path, name):
                        yield from _at(join(path, item.name), [refusal("undeclared-provider", item, name=name)])
        for spelling, (path, item) in self._resolver.declared.items():
            if spelling in used:
                block = self._loaded.modules[path].merged.blocks[item.name]
                release = self._release(provider_source(self._models[path], block.labels[0]))
                yield from _at(path, self._references(path).of_block(item.name, block))
                yield from _at(path, release.check_block("provider", block))

    def _has_alias(self, path: str, name: str) -> bool:
        callee = self._callee(path)
        if name in callee.declared or name in callee.aliases or kind_of(name) in ("var", "local", "each"):
            return True
        caller, call = split_module(path)
        return bool(path) and name in (self._models[caller].declarations[call].passed_providers or ())

    def _stored(self, state: State) -> Refusals:
        """The provider has to read each stored object, even one that the plan only destroys."""
        firsts = {(item.block, item.provider): item for item in state.objects if item.managed}.values()
        moves = find_moves([item.addresses[0] for item in firsts], self._loaded.configuration, self._engine)
        for item in firsts:
            source = short_source(parse_provider(item.provider).source)
            block = moves.get(item.addresses[0], item.addresses[0]).block
            (path, name), declared = split_module(block), self._loaded.configuration.declaration(block)
            release = self._release_of(path, declared) if declared else self._release(source)
            required = (constraint.at for constraint in self._constraints.get(source, ()))
            place = declared or next(required, None)
            at = (place.file, place.line) if place else ("", 0)
            if resource_type(name) != resource_type(item.block):
                yield from release.check_new_type(item, resource_type(name), at)
            elif release is self._release(source):
                yield from release.check_stored(item, at, is_declared=declared is not None)

    def _release_of(self, path: str, resource: Declaration) -> ProviderRelease:
        return self._release(provider_source(self._models[path], LocalProvider.parse(resource.provider).name))

    def _release(self, source: str) -> ProviderRelease:
        if source not in self._releases:
            locked, tables = self._locked(source), Catalog(source, learnt=self._learnt).releases
            asked = [item.text for item in self._constraints.get(source, ()) if is_constraint(item.text)]
            # Where the lock file is out of date, `init -upgrade` comes next. An upgrade names its version itself.
            is_named = self._is_upgraded(source)
            version = locked.version if locked and (is_named or can_be_met([locked.version, *asked])) else None
            self._releases[source] = ProviderRelease(source, tables, version, asked)
        return self._releases[source]

    def _is_upgraded(self, source: str) -> bool:
        return any(upgrade.moves_provider(source) for upgrade in self._loaded.upgrades)

    def _locked(self, source: str) -> LockedProvider | None:
        """Each engine heeds only the entries for its own registry."""
        full = source if source.count("/") > 1 else f"{self._engine.behaviour.registry}/{source}"
        entry = self._loaded.locks.get(full)
        return entry if entry and entry.source == full else None


def _at(address: str, found: Iterable[Diagnostic]) -> Refusals:
    return (replace(item, address=address) for item in found)
