"""Finds which of the objects that a plan creates are ones that it destroys, under another address.

It is given values, by the predictor or by the reader of a saved plan, and hands out only addresses.
"""

import enum
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Address, Key, resource_type
from tfknot.model import ResourceChange, SameObject
from tfknot.readers.json_values import untyped

_NAMING_ARGUMENTS = frozenset({
    *("name", "bucket", "identifier", "cluster_identifier", "cluster_id", "replication_group_id", "function_name"),
    *("alarm_name", "domain_name", "family", "secret_id", "dataset_id", "table_id", "cidr_block", "filename"),
    *("triggers", "triggers_replace", "keepers"),
})  # fmt: skip
_MOST_COMPARED = 32
_MOST_LISTED = 3

_Leaf = tuple[tuple[str, ...], str]
"""The path of a string or a number in an object, and its text."""
_Kind = tuple[str, str]
"""A resource type and a provider configuration."""


class Fit(enum.IntEnum):
    """What becomes of a stored object if it is given a new instance's arguments."""

    REPLACED = 0
    UNSEEN = 1
    """It may stay as it is, but a value that could replace it cannot be seen."""
    UPDATED = 2
    EXACT = 3


class Option(NamedTuple):
    """A stored object that a new instance could be."""

    old: Address
    fit: Fit
    is_named: bool
    """The two agree on an argument that names an object."""


OptionsByInstance = Mapping[Address, list[Option]]
"""By the new address."""


class Pool:
    """The objects that a plan destroys, indexed so that a new instance is compared with only a few of them."""

    def __init__(self, objects: Iterable[tuple[ResourceChange, object]]) -> None:
        self.addresses: set[Address] = set()
        self._occupied: set[Address] = set()
        self._of_kind: dict[_Kind, set[Address]] = defaultdict(set)
        self._holders: dict[tuple[_Kind, object], set[Address]] = defaultdict(set)
        self._narrowed: dict[object, tuple[set[Address], list[Address]]] = {}
        self._turns: dict[Address, int] = {}
        for change, attributes in objects:
            address, kind = change.address, kind_of_object(change)
            self.addresses.add(address)
            if change.action != "delete":
                self._occupied.add(address)
            self._of_kind[kind].add(address)
            for trait in (*leaves(attributes), *_address_traits(address)):
                self._holders[kind, trait].add(address)

    def options(self, change: ResourceChange, arguments: object, fit_of: Callable[[Address], Fit]) -> list[Option]:
        """The objects that fit the new instance best."""
        new, kind, given = change.address, kind_of_object(change), set(leaves(arguments))
        if new in self._occupied and fit_of(new) == Fit.EXACT:
            return [Option(new, Fit.EXACT, False)]
        names = {leaf for leaf in given if leaf[0][0] in _NAMING_ARGUMENTS}
        if any((kind, leaf) not in self._holders for leaf in names):
            return []
        traits = (*self._rarest_first(kind, names), *self._rarest_first(kind, given - names))
        _, alike = self._narrow(kind, traits)
        if len(alike) > _MOST_COMPARED:
            _, alike = self._narrow(kind, traits, tuple(self._rarest_first(kind, _address_traits(new))))
        if is_crowd := len(alike) > _MOST_COMPARED:
            # A few are enough to show that the pairing is ambiguous. They are taken in turn, so that each is named.
            turn = self._turns.setdefault(new, len(self._turns))
            alike = [alike[(turn + step) % len(alike)] for step in range(_MOST_LISTED)]
        found = []
        for old in alike:
            is_named = bool(names) and all(old in self._holders[kind, leaf] for leaf in names)
            is_shift = old in self._occupied or new in self._occupied
            if old != new and (old.block == new.block or not is_shift):
                may_differ = not is_shift and (is_named or old.resource == new.resource)
                if (fit := fit_of(old)) >= (Fit.UNSEEN if may_differ else Fit.EXACT):
                    found.append(Option(old, fit, is_named))
        best = max((option.fit for option in found), default=Fit.EXACT)
        found = [option for option in found if option.fit == best]
        return [] if is_crowd and len(found) == 1 else found

    def _rarest_first(self, kind: _Kind, traits: Iterable[object]) -> list[object]:
        held = (trait for trait in traits if (kind, trait) in self._holders)
        return sorted(held, key=lambda trait: (len(self._holders[kind, trait]), repr(trait)))

    def _narrow(
        self, kind: _Kind, traits: tuple[object, ...], further: tuple[object, ...] = ()
    ) -> tuple[set[Address], list[Address]]:
        """A trait that none of them has is passed over, as a provider may store a value in another spelling."""
        if (kind, traits, further) not in self._narrowed:
            alike = self._narrow(kind, traits)[0] if further else self._of_kind[kind]
            for trait in further or traits:
                holders = self._holders[kind, trait]
                alike = (holders if alike is self._of_kind[kind] else alike & holders) or alike
            self._narrowed[kind, traits, further] = alike, sorted(alike, key=str)
        return self._narrowed[kind, traits, further]


def kind_of_object(change: ResourceChange) -> _Kind:
    """Under another provider configuration, the same arguments can mean another region or account."""
    return resource_type(change.block), change.provider


def leaves(value: object, path: tuple[str, ...] = ()) -> Iterator[_Leaf]:
    if path and untyped(value) is not value:
        yield from leaves(untyped(value), path)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, (*path, name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    elif path and isinstance(value, str | int | float | Decimal) and value != "":
        yield path, str(value).lower().removesuffix(".")


def _keys(address: Address) -> tuple[Key, ...]:
    return tuple(key for key in (*(call.key for call in address.calls()), address.key) if key is not None)


def _address_traits(address: Address) -> tuple[object, ...]:
    return ("keys", _keys(address)), ("name", address.resource), ("module", address.module)


def worth_pairing(changes: Iterable[ResourceChange]) -> tuple[list[ResourceChange], list[ResourceChange]]:
    """The changes that may lose an object, and those that may want one. A shifted `count` index does both."""
    lost, wanted = [], []
    for change in changes:
        if change.action == "no-op" or not change.managed or change.deposed:
            continue
        is_counted = any(isinstance(key, int) for key in _keys(change.address))
        may_be_shifted = is_counted and (change.action == "update" or change.reason == "replace_because_cannot_update")
        if may_be_shifted or change.action == "delete":
            lost.append(change)
        if may_be_shifted or change.action == "create":
            wanted.append(change)
    destroyed = {kind_of_object(change) for change in lost if change.action != "update"}
    kinds = destroyed.intersection(map(kind_of_object, wanted))
    return [x for x in lost if kind_of_object(x) in kinds], [x for x in wanted if kind_of_object(x) in kinds]


class Matching:
    """Decides which option each new instance takes. Where values leave a choice, addresses and users decide it."""

    def __init__(
        self, options: OptionsByInstance, share_a_user: Callable[[Address, Address], bool] = lambda *_: False
    ) -> None:
        self.pairs: dict[Address, Option] = {}
        self._taken = {new for new, found in options.items() if found and found[0].old == new}
        self.open = {new: found for new, found in options.items() if found and new not in self._taken}
        """The new instances that fit several objects, or that have a rival."""
        self._pair(lambda *_: True)
        respelt = {_respelling(option.old, new) for new, option in self.pairs.items()} - {None}
        tie_breaks: tuple[Callable[[Address, Address], bool], ...] = (
            lambda old, new: _respelling(old, new) in respelt and old.resource == new.resource,
            lambda old, new: (old.resource, _keys(old)) == (new.resource, _keys(new)),
            lambda old, new: share_a_user(old, new) and _keys(old) == _keys(new),
            lambda old, new: _respelling(old, new) in respelt and _keys(old) != _keys(new),
            lambda old, new: _keys(old) == _keys(new),
            lambda old, new: old.resource == new.resource and _keys_resemble(old, new),
            lambda old, new: old.resource == new.resource,
            lambda *_: True,
        )
        for prefers in tie_breaks:
            self._pair(prefers)

    def _pair(self, prefers: Callable[[Address, Address], bool]) -> None:
        """Pairs those that have only each other, among the preferred options."""
        best: dict[Address, Fit] = {}
        for option in (option for found in self.open.values() for option in found):
            best[option.old] = max(option.fit, best.get(option.old, option.fit))
        preferred = {
            new: [x for x in found if x.old not in self._taken and x.fit == best[x.old] and prefers(x.old, new)]
            for new, found in self.open.items()
        }
        claims = Counter(option.old for found in preferred.values() for option in found)
        for new, found in preferred.items():
            if len(found) == 1 and claims[found[0].old] == 1:
                self.pairs[new] = found[0]
                self._taken.add(found[0].old)
        left = ((new, [x for x in found if x.old not in self._taken]) for new, found in self.open.items())
        self.open = {new: found for new, found in left if found and new not in self.pairs}

    def coincidences(
        self,
        lost: Iterable[Address],
        options: OptionsByInstance,
        named: Collection[Address],
        is_generic: Callable[[Address], bool],
    ) -> set[Address]:
        """The new instances that fit only by chance, as a new user's password fits that of a user who leaves.

        `named` have a name that rests on no other pair. `is_generic` says that arguments could be any sibling's.
        """

        def is_any_siblings(old: Address, new: Address) -> bool:
            has_other_key = old.block == new.block and list(map(type, _keys(old))) == list(map(type, _keys(new)))
            return has_other_key and not _keys_resemble(old, new) and is_generic(new)

        named = {new for new in named if options[new] and not is_any_siblings(options[new][0].old, new)}
        confirmed = {_respelling(option.old, new) for new, option in self.pairs.items() if new in named} - {None}
        contested = {option.old for found in self.open.values() for option in found}
        gone = _by_place(old for old in lost if old not in self._taken and old not in contested)
        come = _by_place(new for new, found in options.items() if not found)

        def is_credible(option: Option, new: Address) -> bool:
            respelling = _respelling(option.old, new)
            if new in named or respelling in confirmed:
                return True
            # Another resource that makes the same step gets a different object.
            if respelling and not gone[respelling[0]].isdisjoint(come[respelling[1]]):
                return False
            return (option.is_named or option.fit == Fit.EXACT) and not is_any_siblings(option.old, new)

        chosen = {new: [option] for new, option in self.pairs.items()} | self.open
        return {new for new, found in chosen.items() if not any(is_credible(option, new) for option in found)}

    def noted_in(self, changes: Iterable[ResourceChange], spared: Collection[Address] = ()) -> Iterator[ResourceChange]:
        found = {
            new: SameObject((str(option.old),), "likely" if option.fit == Fit.UNSEEN else "certain")
            for new, option in self.pairs.items()
        }
        for new, options in self.open.items():
            found[new] = SameObject(tuple(str(option.old) for option in options), "ambiguous")
        for change in changes:
            pairing = None if change.deposed else found.get(change.address)
            if not pairing and change.reason == "replace_because_cannot_update" and change.address in spared:
                pairing = SameObject((str(change.address),), "certain")
            yield replace(change, pairing=pairing) if pairing else change


def named_among(options: OptionsByInstance) -> set[Address]:
    return {new for new, found in options.items() if found and found[0].is_named}


def _respelling(old: Address, new: Address) -> tuple[object, object] | None:
    """The step from one module instance to another, or else from one key to another."""
    if old.module != new.module:
        return old.module, new.module
    return None if old.key == new.key else ((old.module, old.key), (new.module, new.key))


def _by_place(addresses: Iterable[Address]) -> dict[object, set[str]]:
    """The resources at each end that a respelling can have."""
    found: dict[object, set[str]] = defaultdict(set)
    for address in addresses:
        found[address.module].add(address.resource)
        found[address.module, address.key].add(address.resource)
    return found


def _keys_resemble(old: Address, new: Address) -> bool:
    """Whether one has all the words of the other, in any case and with any separator."""
    one, other = (set(re.findall(r"[^\W_]+", " ".join(map(str, _keys(x))).casefold())) for x in (old, new))
    return bool(one and other) and (one <= other or other <= one)
