"""Where `moved` blocks, and adding or dropping `count`, put each stored instance."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from tfknot.errors import InputError
from tfknot.formats.addresses import Address, join, parse_address, spell_key, split_block
from tfknot.formats.model import Configuration, Key, State

T = TypeVar("T")
Step = tuple[str, Key]
"""A module call or a resource, and its instance key."""
Steps = tuple[Step, ...]


class Move(NamedTuple):
    depth: int
    """How many module calls lead to the module that holds the block. It applies in each instance of that module."""
    old: Steps
    new: Steps

    def applied_to(self, steps: Steps) -> Steps | None:
        end = self.depth + len(self.old)
        # With no key on either side, the whole call or resource moves and each instance keeps its key.
        keeps_key = self.old[-1][1] is None and self.new[-1][1] is None
        key = steps[end - 1][1]
        if steps[self.depth : end - 1] != self.old[:-1] or not (keeps_key or key == self.old[-1][1]):
            return None
        last = (self.new[-1][0], key) if keeps_key else self.new[-1]
        return (*steps[: self.depth], *self.new[:-1], last, *steps[end:])


def place(instances: Mapping[Address, T], configuration: Configuration) -> dict[Address, T]:
    """As in the engine, an instance stays where it is if another holds the address that it would move to."""
    mover = _Mover(configuration)
    wishes = {old: mover.destination(old) for old in instances}
    placed = {old: instances[old] for old, new in wishes.items() if new == old}
    for old, new in wishes.items():
        if new != old:
            placed[old if new in placed else new] = instances[old]
    return placed


def moves_of(state: State, configuration: Configuration) -> list[tuple[Address, Address]]:
    """The old and the new address of each instance that moves."""
    stored = (Address(item.module, split_block(item.block)[1], key) for item in state.objects for key in item.keys)
    return [(old, new) for new, old in place({old: old for old in stored}, configuration).items() if new != old]


class _Mover:
    def __init__(self, configuration: Configuration) -> None:
        self._modules = configuration.modules
        self._moves: dict[str, list[Move]] = defaultdict(list)
        """By the keyless address of what they move."""
        self._mentioned: set[str] = set()
        for path, module in configuration.modules.items():
            for old, new in module.moves:
                source, target = _endpoint(old, path), _endpoint(new, path)
                self._moves[join(path, source.block)].append(Move(_depth(path), _steps(source), _steps(target)))
                self._mentioned.update((join(path, source.block), join(path, target.block)))

    def destination(self, address: Address) -> Address:
        if self._moves and (moved := self._follow(_steps(address))):
            *calls, (resource, key) = moved
            return Address(join(*(name + spell_key(call_key) for name, call_key in calls)), resource, key)
        return self._implied(address)

    def _follow(self, steps: Steps) -> Steps | None:
        used: set[Move] = set()
        while found := next(self._applicable(steps, used), None):
            move, steps = found
            used.add(move)
        return steps if used else None

    def _applicable(self, steps: Steps, used: set[Move]) -> Iterator[tuple[Move, Steps]]:
        """The most specific first, as an object leaves its module before the module moves."""
        for length in range(len(steps), 0, -1):
            for move in self._moves.get(join(*(name for name, _ in steps[:length])), ()):
                if move not in used and (moved := move.applied_to(steps)):
                    yield move, moved

    def _implied(self, address: Address) -> Address:
        if address.key not in (None, 0) or address.block in self._mentioned:
            return address
        module = self._modules.get(split_block(address.block)[0])
        declaration = module.declarations.get(address.resource) if module else None
        if declaration is None or declaration.repetition == "for_each":
            return address
        return address._replace(key=0 if declaration.repetition == "count" else None)


def _endpoint(text: str, path: str) -> Address:
    try:
        return parse_address(text)
    except InputError:
        raise InputError(f"a moved block in {path or 'the root module'} has no valid `from` or `to`") from None


def _depth(path: str) -> int:
    return len(Address(path, "", None).calls())


def _steps(address: Address) -> Steps:
    calls = tuple((call, key) for _, call, key in address.calls())
    return (*calls, (address.resource, address.key)) if address.resource else calls
