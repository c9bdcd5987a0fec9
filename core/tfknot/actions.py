"""Lists a change instance by instance, for the report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfknot.formats.addresses import Address, spell_instance
from tfknot.formats.model import Plan, ResourceChange
from tfknot.graph.changes.change_set import REPLACING, ChangeSet, address_of
from tfknot.report import Doubt, InstanceAction


def planned_actions(plan: Plan) -> tuple[InstanceAction, ...]:
    changing = (item for item in plan.changes if item.managed and item.action != "no-op")
    found = (
        InstanceAction(
            address=address_of(item),
            action=item.action,
            certain=not item.alternatives,
            attributes=item.attributes if plan.prediction else _attributes(item),
            deposed=bool(item.deposed),
        )
        for item in changing
    )
    return tuple(sorted(found, key=lambda item: (item.address, not item.deposed)))


def assumed_actions(changes: ChangeSet, named: Sequence[Address], *, assumes: bool) -> Iterator[InstanceAction]:
    """Those of a what-if that had no values to go by. Where it `assumes`, only what it names is certain."""
    for item in (item for item in changes.planned if item.managed):
        for key in item.keys:
            address = spell_instance(item.block, item.module, key)
            yield from (InstanceAction(address=address, action="delete", deposed=True) for _ in item.deposed)
            if item.action != "no-op":
                is_given = not assumes or item.action in ("delete", "forget")
                certain = is_given or any(edited.covers(item.block, item.module, key) for edited in named)
                yield InstanceAction(address=address, action=item.action, certain=certain)


def doubts(plan: Plan) -> tuple[Doubt, ...]:
    doubtful = (item for item in plan.changes if item.managed and item.alternatives)
    counts = Counter((item.block, (item.action, *item.alternatives), item.doubt) for item in doubtful)
    return tuple(
        Doubt(address=block, instances=count, actions=actions, reason=reason)
        for (block, actions, reason), count in sorted(counts.items(), key=lambda pair: (pair[0][1][0] == "no-op", pair))
    )


def _attributes(item: ResourceChange) -> tuple[str, ...]:
    if item.action in REPLACING:
        return tuple(dict.fromkeys(name for attribute in item.forcing for name in attribute.path))
    return tuple(sorted({*item.changed, *item.unknown})) if item.action == "update" else ()
