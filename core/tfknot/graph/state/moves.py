"""Works out where `moved` blocks, and adding or dropping `count`, put each stored instance."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import (
    Address,
    Key,
    ModuleInstance,
    enclosing_modules,
    instance_of_calls,
    join,
    kind_of,
    module_calls,
    module_path,
    parse_address,
)
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.grouping import grouped
from tfknot.model import Configuration, Objects, State

AddressStep = tuple[str, Key]
"""A module call or a resource, and its instance key."""
Steps = tuple[AddressStep, ...]


def find_moves(
    stored: Collection[Address], configuration: Configuration, engine: Engine, *, outdated: bool = False
) -> dict[Address, Address]:
    """The new address of each instance that moves. One whose new address is taken stays where it is.

    A configuration that is `outdated` implies no move: where the two differ on `count`, the state is the later word.
    """
    mover = _Mover(stored, configuration)
    for path, module in configuration.modules.items():
        for source, target in module.moves:
            # A block that the engine refuses is reported where the text is checked.
            with suppress(InputError):
                old, new = parse_address(source), parse_address(target)
                if bool(old.resource) == bool(new.resource):
                    mover.add(path, old, new)
    if not outdated:
        mover.imply_moves(of_modules=engine.behaviour.implies_module_moves)
    moves, taken = {}, set(stored)
    for old in stored if mover.sources else ():
        if (new := mover.destination(old)) not in taken:
            moves[old] = new
            taken.add(new)
    return moves


def moves_of(state: State, graph: ConfigurationGraph, *, outdated: bool = False) -> dict[Address, Address]:
    if not (state.objects and graph.configuration.modules):
        return {}
    stored = dict.fromkeys(address for item in state.objects for address in item.addresses)
    return find_moves(stored, graph.configuration, graph.engine, outdated=outdated)


def after_moves(state: State, graph: ConfigurationGraph, *, outdated: bool = False) -> State:
    """The state with each object at its new address. As in the engine, stored dependencies keep the old names."""
    if not (moves := moves_of(state, graph, outdated=outdated)):
        return state
    return replace(state, objects=tuple(moved for item in state.objects for moved in _regrouped(item, moves)))


def _regrouped(item: Objects, moves: Mapping[Address, Address]) -> Iterator[Objects]:
    places = (moves.get(old, old) for old in item.addresses)
    groups = grouped((Address(module, resource), key) for module, resource, key in places)
    return (replace(item, block=new.block, module=new.module, keys=tuple(keys)) for new, keys in groups.items())


class _Move(NamedTuple):
    """A `moved` block, or a move that the engine implies."""

    depth: int
    """How many module calls lead to the module that holds the block. It applies in each instance of that module."""
    old: Steps
    new: Steps

    @property
    def keeps_keys(self) -> bool:
        """With no key on either side, the whole call or resource moves."""
        return self.old[-1][1] is None and self.new[-1][1] is None

    def applied_to(self, steps: Steps) -> Steps | None:
        end = self.depth + len(self.old)
        key = steps[end - 1][1]
        if steps[self.depth : end - 1] != self.old[:-1] or not (self.keeps_keys or key == self.old[-1][1]):
            return None
        last = (self.new[-1][0], key) if self.keeps_keys else self.new[-1]
        return (*steps[: self.depth], *self.new[:-1], last, *steps[end:])


class _Mover:
    def __init__(self, stored: Collection[Address], configuration: Configuration) -> None:
        self._stored = stored
        self._declared = configuration.declaration
        self.sources: set[str] = set()
        """The keyless address of all that any move takes."""
        self._written: dict[tuple[str, Steps], list[tuple[int, _Move]]] = defaultdict(list)
        """By the module that holds the block and its `from`, each with its place among all the blocks."""
        self._count = 0
        self._mentions: set[tuple[str, Steps, bool]] = set()
        """What the blocks name: the module that holds the block, the address there, and whether any key is meant."""
        self._implied: dict[Steps, _Move] = {}

    def add(self, path: str, old: Address, new: Address) -> None:
        """Add a `moved` block of the module at `path`."""
        move = _Move(len(module_calls(path)), steps_of(old), steps_of(new))
        self.sources.add(join(path, old.block))
        self._count += 1
        self._written[path, move.old].append((self._count, move))
        for side, steps in ((old, move.old), (new, move.new)):
            has_any_key = bool(side.resource) or move.keeps_keys
            self._mentions.add((path, without_last_key(steps) if has_any_key else steps, has_any_key))
            # To the engine, naming a resource names its module too.
            if side.resource:
                self._mentions.add((path, steps[:-1], False))

    def imply_moves(self, *, of_modules: bool) -> None:
        for address in self._stored:
            if address.key in (None, 0):
                self._imply(address, module_path(address.module), address.resource, address.key)
        # A module that only calls others is not in the state, so the engine implies no move for it.
        for module in filter(None, self._stored_modules if of_modules else ()):
            caller, call, key = module_calls(module)[-1]
            if key in (None, 0):
                self._imply(Address(module), module_path(caller), call, key)

    def _imply(self, address: Address, path: str, name: str, key: Key) -> None:
        """What gains `count` becomes its instance 0 and the reverse, unless a `moved` block names it."""
        declaration = self._declared(join(path, name))
        if declaration is None or declaration.repetition != ("count" if key is None else ""):
            return
        steps = steps_of(address)
        ways = [(path_of(steps[:depth]), steps[depth:]) for depth in range(len(steps) + 1)]
        named = [(holder, rest, False) for holder, rest in ways]
        named += [(holder, without_last_key(rest), True) for holder, rest in ways if rest]
        if self._mentions.isdisjoint(named):
            self.sources.add(address.block)
            self._implied[steps] = _Move(0, steps, (*steps[:-1], (name, 0 if key is None else None)))

    def destination(self, address: Address) -> Address:
        if address.block not in self.sources and self.sources.isdisjoint(enclosing_modules(address.block)):
            return address
        steps, used = steps_of(address), set[_Move]()
        while found := next(self._applicable(steps, used), None):
            move, moved = found
            used.add(move)
            if not self._is_blocked(move, address_of(moved)):
                steps = moved
        return address_of(steps)

    def _applicable(self, steps: Steps, used: set[_Move]) -> Iterator[tuple[_Move, Steps]]:
        """The most specific first, as an object leaves its module before the module moves."""
        for end in range(len(steps), 0, -1):
            implied = self._implied.get(steps[:end])
            for move in [implied] if implied else self._written_for(steps[:end]):
                if move not in used and (moved := move.applied_to(steps)):
                    yield move, moved

    def _written_for(self, steps: Steps) -> list[_Move]:
        found = (
            entry
            for depth in range(len(steps))
            for source in {steps[depth:], without_last_key(steps[depth:])}
            for entry in self._written.get((path_of(steps[:depth]), source), ())
        )
        return [move for _, move in sorted(found)]

    def _is_blocked(self, move: _Move, new: Address) -> bool:
        """The engine merges nothing: a module or a whole resource only moves to where the state has none."""
        if kind_of(move.old[-1][0]) == "module":
            return new.module in self._stored_modules
        return (new.module, new.resource) in self._stored_resources if move.keeps_keys else new in self._stored

    @cached_property
    def _stored_modules(self) -> set[ModuleInstance]:
        return {address.module for address in self._stored}

    @cached_property
    def _stored_resources(self) -> set[tuple[str, str]]:
        return {(address.module, address.resource) for address in self._stored}


def steps_of(address: Address) -> Steps:
    calls = tuple((call, key) for _, call, key in address.calls())
    return (*calls, (address.resource, address.key)) if address.resource else calls


def path_of(steps: Steps) -> str:
    return join(*(name for name, _ in steps))


def without_last_key(steps: Steps) -> Steps:
    return (*steps[:-1], (steps[-1][0], None))


def address_of(steps: Steps) -> Address:
    if kind_of(steps[-1][0]) == "module":
        return Address(instance_of_calls(steps))
    *calls, (resource, key) = steps
    return Address(instance_of_calls(calls), resource, key)
