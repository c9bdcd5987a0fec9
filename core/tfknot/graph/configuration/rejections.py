"""Slips for which the engine rejects a configuration, and which its value-free model shows even after an edit."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from tfknot.addrs import (
    Address,
    LocalProvider,
    enclosing_modules,
    has_keys,
    join,
    parse_address,
    parse_provider,
    short_provider,
)
from tfknot.errors import InputError
from tfknot.graph.walks import cyclic_components
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped
from tfknot.model import Configuration, Diagnostic, ResourceChange
from tfknot.wording import listed

_MOST_NAMED = 10


class _Moved(NamedTuple):
    """A `moved` block, with its addresses as the root module spells them."""

    old: Address
    new: Address
    path: str
    at: tuple[str, int]

    @property
    def is_whole(self) -> bool:
        """It moves a resource or a call with all its instances."""
        return not (self.old.ends_in_key or self.new.ends_in_key)


def rejections(configuration: Configuration, changes: Collection[ResourceChange] = ()) -> list[Diagnostic]:
    """`changes` are those of a prediction, which tell the instances that the configuration declares."""
    moves = list(_moves(configuration))
    wrong_moves = list(_wrong_moves(moves, configuration, changes)) or _move_cycles(moves, configuration)
    # A module that is called many times is one piece of text.
    found: dict[object, Diagnostic] = {}
    for item in (*_self_references(configuration), *sorted(wrong_moves, key=lambda item: bool(item.doubt))):
        found.setdefault((item.file, item.line) if item.line else item, item)
    return list(islice(found.values(), _MOST_NAMED))


def lost_providers(workspace: WorkspaceGraph, configuration: Configuration) -> Iterator[Diagnostic]:
    """An object is destroyed with the provider configuration that made it, so that must outlast its block."""
    orphans = {workspace.stored.objects[block][0].provider: block for block in workspace.orphans}
    for spelled, block in orphans.items():
        provider = parse_provider(spelled)
        module = configuration.modules.get(provider.module)
        declared = module.declarations.values() if module else ()
        aliases = {"", *(LocalProvider.parse(item.name).alias for item in declared if item.kind == "provider")}
        if module is None or provider.alias not in aliases:
            yield Diagnostic.of("provider-removed", block, provider=short_provider(spelled))


def _self_references(configuration: Configuration) -> Iterator[Diagnostic]:
    for path, item in configuration.all_declarations():
        # Instances of one block that name each other are a cycle, which `find_configuration_cycles` reports.
        if item.kind in ("local", "resource", "data") and not item.repetition:
            for reference in item.references:
                if reference.target == item.name and reference.via == "value":
                    at = (reference.file, reference.line)
                    yield Diagnostic.of("self-reference", join(path, item.name), at, name=item.name)


def _moves(configuration: Configuration) -> Iterator[_Moved]:
    for path, module in configuration.modules.items():
        for ends, at in zip_longest(module.moves, module.move_lines):
            # An address that is not valid is refused where the text is checked.
            with suppress(InputError):
                old, new = (parse_address(join(path, end) if end else "") for end in ends)
                yield _Moved(old, new, path, at or ("", 0))


def _wrong_moves(
    moves: list[_Moved], configuration: Configuration, changes: Collection[ResourceChange]
) -> Iterator[Diagnostic]:
    planned = _planned(changes) if any(not move.is_whole for move in moves) else set()
    by_old: dict[tuple[Address, bool], _Moved] = {}
    by_new: dict[tuple[Address, bool], _Moved] = {}
    for move in moves:
        same_old = by_old.setdefault((move.old, move.is_whole), move)
        same_new = by_new.setdefault((move.new, move.is_whole), move)
        if move.old == move.new:
            yield _refused("moved-to-itself", move, configuration)
        elif _is_declared(move, configuration) or (not move.is_whole and move.old in planned):
            yield _refused("moved-still-declared", move, configuration)
        elif same_old.new != move.new:
            yield _refused("moved-to-two", move, configuration, first=str(same_old.new), second=str(move.new))
        elif same_new.old != move.old:
            yield _refused("moved-from-two", move, configuration, other=str(same_new.old), to=str(move.new))


def _planned(changes: Collection[ResourceChange]) -> set[Address]:
    """The instances of resources and modules that are certain to be declared."""
    staying = (item for item in changes if {item.action, *item.alternatives}.isdisjoint(("delete", "forget")))
    return {address for item in staying if not item.doubt for address in (item.address, Address(item.module))}


def _is_declared(move: _Moved, configuration: Configuration) -> bool:
    if has_keys(str(move.old)):
        return False
    # Without a key, the address of a repeated call names none of its instances.
    calls = enclosing_modules(move.old.block)[len(enclosing_modules(move.path)) :]
    passed = calls if move.old.resource else calls[:-1]
    declaration = configuration.declaration(move.old.block)
    if declaration is None or any(_is_repeated(call, configuration) for call in passed):
        return False
    return move.is_whole or not declaration.repetition


def _move_cycles(moves: list[_Moved], configuration: Configuration) -> list[Diagnostic]:
    destinations = grouped((str(move.old), str(move.new)) for move in moves)
    by_old = {str(move.old): move for move in moves}
    cycles = cyclic_components(destinations, lambda address: destinations.get(address, ()))
    return [_refused("moved-cycle", by_old[min(cycle)], configuration, names=listed(sorted(cycle))) for cycle in cycles]


def _refused(code: str, move: _Moved, configuration: Configuration, **arguments: str) -> Diagnostic:
    found = Diagnostic.of(code, move.old.block, move.at, name=str(move.old), **arguments)
    if code != "moved-cycle" and any(_is_repeated(call, configuration) for call in enclosing_modules(move.path)):
        return found.in_doubt(f"{move.path} may have no instance")
    return found


def _is_repeated(call: str, configuration: Configuration) -> bool:
    declaration = configuration.declaration(call)
    return bool(declaration and declaration.repetition)
