"""The root module as things that live in one part, and things that are copied to every part that needs them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfknot.addrs import join, root_unit, top_module, without_keys
from tfknot.engine import Engine
from tfknot.graph.configuration.providers import ProviderResolver
from tfknot.graph.walks import reachable
from tfknot.grouping import grouped
from tfknot.hcl.references import keyword
from tfknot.hcl.uses import Found, Use, found_in
from tfknot.model import State
from tfknot.options import Limits
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.split.pieces import Piece, read_pieces
from tfknot.text import to_utf8

_OWNS_OBJECTS = ("resource", "module")
_COPIED = ("variable", "local", "data", "ephemeral", "provider", "action")
_ADDRESS_ARGUMENTS = {"moved": ("from", "to"), "import": ("to",), "removed": ("from",)}


class SplitRoot:
    """The root module that is being split, with its state."""

    def __init__(self, folder: Path, loaded: LoadedConfiguration, state: State, engine: Engine, limits: Limits) -> None:
        self.folder = folder
        self.loaded = loaded
        self.merged = loaded.modules[""].merged
        self.state = state
        self.engine = engine
        self.limits = limits
        assert loaded.locator
        self.directory = loaded.locator.directory
        self.files = {name: read_pieces(name, to_utf8(data), limits) for name, data in loaded.modules[""].files}
        self.pieces = dict(grouped((piece.name, piece) for pieces in self.files.values() for piece in pieces))
        self.units = dict.fromkeys(self.named(*_OWNS_OBJECTS))
        """The resources and module calls. Each lives in exactly one part."""
        self.copied = set(self.named(*_COPIED))
        self.providers = self._providers_by_user()
        self._stored = {item.block for item in state.objects}
        self._found: dict[str, dict[str, Found]] = {}

    def named(self, *kinds: str) -> list[str]:
        return [name for name, pieces in self.pieces.items() if pieces[0].kind in kinds]

    def uses(self, name: str) -> Iterator[Use]:
        """The references to what the root module declares."""
        for piece in self.pieces.get(name, ()):
            addresses = _ADDRESS_ARGUMENTS.get(piece.kind, ())
            for use in piece.found.uses:
                is_subject = use.argument in addresses and use.target not in self.copied
                if use.target in self.pieces and use.target != name and not is_subject:
                    yield use

    def subjects(self, name: str) -> list[str]:
        """The units, declared or not, that a `moved`, `import` or `removed` block is about."""
        body = self.pieces[name][0].body
        return [root_unit(keyword(body.get(argument))) for argument in _ADDRESS_ARGUMENTS.get(body.type, ())]

    def with_copies(self, names: Iterable[str]) -> dict[str, None]:
        """These, and the variables, locals, data sources and providers that they need."""

        def needs(name: str) -> Iterator[str]:
            yield from (use.target for use in self.uses(name) if use.target in self.copied)
            yield from self.providers.get(name, ())

        return reachable(names, needs)

    def uses_of_units(self, name: str) -> Iterator[Use]:
        """The references to resources and module calls in a block, and in what is copied along with it."""
        return (use for holder in self.with_copies([name]) for use in self.uses(holder) if use.target in self.units)

    def is_switched_off(self, path: str, name: str) -> bool:
        """Whether this is a resource or data source to which its `count` or `for_each` gives no instance."""
        declaration = self.loaded.configuration.modules[path].declarations.get(name)
        is_repeated = bool(declaration and declaration.kind != "module" and declaration.repetition)
        return is_repeated and join(path, name) not in self._stored

    def found_in_module(self, path: str) -> dict[str, Found]:
        """What each block and local value of any module holds, with overrides merged in."""
        source = self.loaded.modules[path]
        if source.folder not in self._found:
            self._found[source.folder] = {name: found_in(body) for name, body in source.merged.declared()}
        return self._found[source.folder]

    def _providers_by_user(self) -> dict[str, dict[str, None]]:
        """The root's provider blocks that each of its blocks uses, inside module calls too."""
        configuration, state = self.loaded.configuration, self.state
        resolver = ProviderResolver(configuration, self.engine, state.providers)
        used = [(root_unit(item.block), item.provider) for item in state.objects]
        for path, item in configuration.all_declarations():
            names = [item.provider, *(item.passed_providers or {}).values()]
            user = top_module(path) or item.check or item.name
            used += [(user, resolver.resolve(path, name)) for name in names if name]
        for name, pieces in self.pieces.items():
            used += [(name, resolver.resolve("", local)) for piece in pieces for local in _named_providers(piece)]
        providers: dict[str, dict[str, None]] = defaultdict(dict)
        for user, provider in used:
            if (declared := resolver.declared.get(provider)) and not declared[0]:
                providers[user][declared[1].name] = None
        return dict(providers)


def _named_providers(piece: Piece) -> Iterator[str]:
    if piece.kind in ("import", "action") and (given := without_keys(keyword(piece.body.get("provider")))):
        yield given
    elif piece.kind == "action":
        yield piece.body.labels[0].partition("_")[0]
    # In OpenTofu a provider's function runs in the configured provider.
    for call in piece.found.calls:
        if call.target.startswith("provider::"):
            yield join(*call.target.split("::")[1:-1])
