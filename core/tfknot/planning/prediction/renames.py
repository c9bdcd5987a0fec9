"""Finds the objects that a predicted plan destroys only because their address changed.

An instance that refers to a renamed object has unknown arguments, and so fits nothing at first. The configuration is
therefore walked again, and each new instance takes over the object that fits it before its dependents are evaluated.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from tfknot.addrs import Address, resource_type
from tfknot.lang.values import fingerprint
from tfknot.model import ResourceChange
from tfknot.planning.prediction.context import Adopt, WalkContext, Wanted
from tfknot.planning.prediction.managed import trusts_state
from tfknot.planning.prediction.stored import StoredInstance
from tfknot.readers.pairing import Fit, Matching, Option, Pool, leaves, named_among, worth_pairing

_MOST_WALKS = 8


def with_pairings(first: WalkContext, walk_again: Callable[[Adopt], WalkContext]) -> list[ResourceChange]:
    """The changes of the walk, in which each new instance names the destroyed object that it is."""
    changes = first.outcomes.changes
    lost, wanted = worth_pairing(changes)
    if not lost:
        return changes
    search = _Search(first, lost, wanted)
    matching = search.run(walk_again)
    return list(matching.noted_in(changes, search.spared)) if matching else changes


class _Search:
    def __init__(self, first: WalkContext, lost: list[ResourceChange], wanted: list[ResourceChange]) -> None:
        self.spared: set[Address] = set()
        """The instances that are not replaced once each renamed object is at its new address."""
        self._first = first
        self._wanted: dict[Address, ResourceChange] = {change.address: change for change in wanted}
        stored = ((change, first.stored.of(change.block, change.module)[change.key]) for change in lost)
        # A tainted object is replaced wherever it goes.
        usable = [(x, item) for x, item in stored if not item.objects.tainted]
        self._stored: dict[Address, StoredInstance] = {change.address: item for change, item in usable}
        self._attributes = {address: item.attributes() for address, item in self._stored.items()}
        self._pool = Pool((change, self._attributes[change.address]) for change, _ in usable)
        self._options: dict[Address, list[Option]] = {}
        self._refused: set[Address] = set()
        self._adopted: dict[Address, Address] = {}
        self._taken: set[Address] = set()
        self._unsettled: set[Address] = set()
        """These have a rival, so the first to come must not simply take the object."""

    def run(self, walk_again: Callable[[Adopt], WalkContext]) -> Matching | None:
        self._options = {new: self._options_of(new, self._first.evaluated.wanted[new]) for new in self._wanted}
        named = named_among(self._options)
        walks = 0
        while True:
            allowed = {new: [] if new in self._refused else found for new, found in self._options.items()}
            matching = Matching(allowed, self._share_a_user)
            pairs = {new: option.old for new, option in matching.pairs.items()}
            if pairs == self._adopted:
                chance = matching.coincidences(self._pool.addresses, allowed, named, self._is_generic)
                if not chance:
                    return matching
                self._refused |= chance
                continue
            if (walks := walks + 1) > _MOST_WALKS:
                return None
            self._unsettled |= (self._adopted.keys() - pairs.keys()) | matching.open.keys()
            self._adopted, self._taken = pairs, set(pairs.values())
            later = walk_again(self._adopt).outcomes.changes
            self.spared = {x.address for x in later if {x.action, *x.alternatives} <= {"no-op", "update"}}

    def _adopt(self, new: Address, wanted: Wanted) -> StoredInstance | None:
        if new not in self._wanted or new in self._refused:
            return None
        options = self._options[new] = self._options_of(new, wanted)
        if new in self._adopted and all(option.old != self._adopted[new] for option in options):
            self._taken.remove(self._adopted.pop(new))
        is_clear = len(options) == 1 and options[0].old != new and options[0].old not in self._taken
        if is_clear and new not in self._adopted and new not in self._unsettled:
            self._adopted[new] = options[0].old
            self._taken.add(options[0].old)
        return self._stored[self._adopted[new]] if new in self._adopted else None

    def _options_of(self, new: Address, wanted: Wanted) -> list[Option]:
        return self._pool.options(self._wanted[new], wanted.configuration, lambda old: self._fit(old, wanted))

    def _fit(self, old: Address, wanted: Wanted) -> Fit:
        kind, attributes, base = resource_type(old.block), self._attributes[old], self._first.base
        if attributes is None or resource_type(self._stored[old].objects.block) != kind:
            return Fit.REPLACED
        applied = base.configurations.get(self._stored[old]) if base else None
        if applied and trusts_state(kind, wanted.configuration):
            applied = applied._replace(shows_values=False)
        prior = wanted.provider.stored_value("managed", kind, attributes)
        # With every change ignored, any object would fit.
        ignored = () if wanted.ignored == "all" else wanted.ignored
        plan = wanted.provider.plan(kind, prior, wanted.configuration, base=applied, ignore_changes=ignored)
        if "replace" in plan.possible:
            return Fit.UNSEEN if "no-op" in plan.possible else Fit.REPLACED
        # With no argument, a provisioner is all that the resource is for, and a state does not record those.
        is_told = any(leaves(wanted.configuration)) or not list(wanted.body.children("provisioner"))
        return Fit.EXACT if plan.action == "no-op" and is_told else Fit.UPDATED

    def _is_generic(self, new: Address) -> bool:
        configuration = self._first.evaluated.wanted[new].configuration
        has_text = any(not (text.isdigit() or text in ("true", "false")) for _, text in leaves(configuration))
        return not has_text or (new.block, fingerprint(configuration)) in self._kept_configurations

    @cached_property
    def _kept_configurations(self) -> set[tuple[str, bytes]]:
        blocks = {new.block for new in self._wanted}
        return {
            (stored.address.block, fingerprint(given.configuration))
            for stored, given in self._first.evaluated.configurations.items()
            if stored.address.block in blocks and stored.address not in self._stored
        }

    def _share_a_user(self, old: Address, new: Address) -> bool:
        """Whether a resource that depended on the old one, as the state records, now depends on the new one."""
        before, now = self._users
        return not before[old.block].isdisjoint(now[new.block])

    @cached_property
    def _users(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        before: dict[str, set[str]] = defaultdict(set)
        now: dict[str, set[str]] = defaultdict(set)
        graph, stored = self._first.plan_graph.graph, self._first.stored
        for user in stored.blocks.keys() & graph.providers.keys():
            for block in next(stored.instances(user))[1].objects.dependencies:
                before[block].add(user)
            for block in graph.dependencies(user):
                now[block].add(user)
        return before, now
