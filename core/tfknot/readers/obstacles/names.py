"""Finds the objects of a plan that have, or want, the same unique name."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from tfknot.addrs import resource_type, words_of
from tfknot.model import Configuration, ResourceChange
from tfknot.readers.obstacles.objects import ObjectsAt, attribute, is_plain
from tfknot.readers.obstacles.unique import FIREWALL_RULE, UNIQUENESS, Uniqueness

_CREATING = ("create", "delete-create", "create-delete", "create-forget")
_PROTOCOLS = {"all": "-1", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}


def may_rename(change: ResourceChange) -> bool:
    """Whether this is an update in place of an attribute that is part of the object's unique name."""
    if change.action != "update" or (unique := UNIQUENESS.get(resource_type(change.block))) is None:
        return False
    edited = {*change.changed, *change.unknown, *change.attributes}
    return not edited.isdisjoint((*unique.names, *unique.scope))


def mark_contested(changes: list[ResourceChange], objects: ObjectsAt, configuration: Configuration) -> None:
    """Sets `holds` and `takes`."""
    taking = {at for at, item in enumerate(changes) if item.action in _CREATING or may_rename(item)}
    # Decoding is the cost, so only the families that get a new name are looked at.
    families = {unique.family for at in taking if (unique := UNIQUENESS.get(resource_type(changes[at].block)))}
    if not families:
        return
    names = _Names(configuration)
    holders: dict[Hashable, list[int]] = defaultdict(list)
    takers: dict[Hashable, list[int]] = defaultdict(list)
    planned = {}
    for position, change in enumerate(changes):
        unique = UNIQUENESS.get(resource_type(change.block))
        if unique and unique.family in families and change.managed and not change.deposed:
            before, after = objects(position)
            for name in names.of(change, before, is_stored=True):
                holders[name].append(position)
            if position in taking and not names.may_overwrite(change, unique, after):
                planned[position] = after
    for position, after in planned.items():
        for name in names.of(changes[position], after, is_stored=False):
            takers[name].append(position)

    for number, (name, wanting) in enumerate(takers.items()):
        having = holders.get(name, [])
        # Two stored objects with one name differ in something that is not seen, such as their account.
        if len(having) > 1 or len(having) + len(wanting) == 1:
            continue
        for position in having:
            changes[position] = replace(changes[position], holds=(*changes[position].holds, number))
        for position in wanting:
            changes[position] = replace(changes[position], takes=(*changes[position].takes, number))


class _Names:
    """Spells the unique names of objects. It must see the stored ones first, to learn the providers' defaults."""

    def __init__(self, configuration: Configuration) -> None:
        self._declared = configuration.declaration
        self._defaults: dict[tuple[str, str, str], Any] = {}

    def of(self, change: ResourceChange, value: Any, *, is_stored: bool) -> list[Hashable]:
        """There is none if a part is not known, or if the provider generates the name."""
        if not isinstance(value, dict):
            return []
        kind = resource_type(change.block)
        unique, declaration = UNIQUENESS[kind], self._declared(change.block)
        place: Hashable = "" if unique.is_global else change.provider
        if declaration and any(item.via == "provider_key" for item in declaration.references):
            # OpenTofu's for_each on a provider: each instance may be in an account or region of its own.
            place = change.address
        if unique.family == FIREWALL_RULE:
            return list(dict.fromkeys(_permissions(kind, unique, value)))
        names = [attribute(value, name) for name in unique.names]
        scope = []
        for name in unique.scope:
            part, default = attribute(value, name), (change.provider, unique.family, name)
            is_left_out = words_of(name)[0] not in declaration.arguments if declaration else is_stored
            if is_left_out and is_stored and name not in change.forced_by:
                self._defaults.setdefault(default, part)
            elif is_left_out and not is_plain(part):
                part = self._defaults.get(default, "(default)")
            scope.append(part or None)
        if all(names) and all(map(is_plain, (*names, *scope))):
            return [(unique.family, place, *names, *scope)]
        return []

    def may_overwrite(self, change: ResourceChange, unique: Uniqueness, planned: Any) -> bool:
        """Such a flag can be unknown merely because it is left out."""
        flag, declaration = unique.overwrites and attribute(planned, unique.overwrites), self._declared(change.block)
        return bool(flag) and (declaration is None or unique.overwrites in declaration.arguments)


def _permissions(kind: str, unique: Uniqueness, rule: dict[str, Any]) -> Iterator[Hashable]:
    """AWS keeps a rule for each source, so two resources clash if they have one source in common."""
    group, protocol, *ports = (rule.get(name) for name in unique.names)
    direction = rule.get("type") if kind == FIREWALL_RULE else kind.split("_")[-2]
    if not (group and all(map(is_plain, (group, protocol, direction, *ports)))):
        return
    protocol = str(protocol).lower()
    protocol = _PROTOCOLS.get(protocol, protocol)
    for name in unique.scope:
        given = group if name == "self" and rule.get(name) is True else rule.get(name)
        for source in given if isinstance(given, list | tuple) else [given]:
            if source and isinstance(source, str):
                yield group, direction, protocol, *(() if protocol == "-1" else ports), source
