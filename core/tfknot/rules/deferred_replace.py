"""`deferred-replace`: instances are replaced only because a data source's read waits for apply."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tfknot.formats.addresses import module_path, resource_type, spell_instance
from tfknot.formats.model import Block, Plan, ResourceChange
from tfknot.graph.changes import REPLACING
from tfknot.graph.deferral import Wait
from tfknot.graph.flow import REPETITION, TRIGGER
from tfknot.graph.knowledge import is_steady_read
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.deferred_chains import cause_of, deferral_link, value_link
from tfknot.rules.fixes.undefer import read_at_plan_time
from tfknot.wording import counted, listed, verb

_SHOWN_LINKS = 12


class _Caused(NamedTuple):
    """A change that comes, directly or in a chain, from a deferred read."""

    read: ResourceChange
    source: ResourceChange
    argument: str


class _Origin(NamedTuple):
    """Why a read is deferred: a line of configuration, or else arguments that are not known yet."""

    read: ResourceChange
    trigger: ResourceChange | None
    wait: Wait | None

    @property
    def key(self) -> str:
        return self.wait.holder if self.wait else self.read.block


def address_of(change: ResourceChange) -> str:
    return spell_instance(change.block, change.module, change.key)


def deferred_reads(workspace: Workspace, plan: Plan) -> list[ResourceChange]:
    in_checks = set(workspace.check_reads)
    return [
        item
        for item in plan.changes
        if item.action == "read" and item.reason != "read_because_check_nested" and item.block not in in_checks
    ]


class Attribution:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace = workspace
        self._plan = plan
        self._reads = deferred_reads(workspace, plan)
        self._pending: dict[Block, dict[str, list[ResourceChange]]] = defaultdict(lambda: defaultdict(list))
        self._caused: dict[ResourceChange, _Caused] = {}
        self._origins: dict[tuple[Block, str], _Origin] = {}
        if not self._reads:
            return
        for item in (
            *self._reads,
            *(item for item in plan.changes if item.managed and item.action != "no-op" and not item.deposed),
        ):
            self._pending[item.block][item.module].append(item)
        changed = [item for item in plan.changes if item.action in REPLACING or item.action == "update"]
        # Sources first: a block has more dependencies than any of its own.
        for item in sorted(changed, key=lambda item: len(workspace.dependencies(item.block))):
            if caused := self._attribute(item):
                self._caused[item] = caused

    def findings(self) -> Iterator[Finding]:
        groups: dict[str, list[ResourceChange]] = defaultdict(list)
        for item, caused in self._caused.items():
            if item.action in REPLACING:
                groups[self._origin(caused.read).key].append(item)
        yield from map(self._replacements, groups.values())
        if self._plan.errored:
            yield from self._failures()

    def causes(self) -> set[str]:
        """The lines of configuration that this plan already shows at work."""
        harmful = [caused.read for item, caused in self._caused.items() if item.action in REPLACING]
        return {self._origin(read).key for read in (self._reads if self._plan.errored else harmful)}

    def notes(self) -> list[str]:
        updated = [item for item in self._caused if item.action == "update"]
        if not updated:
            return []
        reads = list(dict.fromkeys(self._caused[item].read.block for item in updated))
        names = [address_of(item) for item in updated]
        return [
            (
                f"{listed(names)} {verb(names, 'shows', 'show')} an update in place only because the read of "
                f"{listed(reads)} is deferred. Likely nothing changes."
            )
        ]

    def _attribute(self, item: ResourceChange) -> _Caused | None:
        if item.reason == "replace_by_triggers":
            arguments = [TRIGGER]
        elif item.action == "update":
            declared = self._workspace.graph.declarations.get(item.block)
            arguments = (
                []
                if item.known_change or not declared
                else [name for name in item.unknown if name in declared.arguments]
            )
        elif item.reason in ("", "replace_because_cannot_update") and all(
            attribute.unknown and attribute.path for attribute in item.forcing
        ):
            arguments = [attribute.path[0] for attribute in item.forcing]
        else:
            return None
        found = None
        for argument in arguments:
            sources = list(self._unknown_sources(item, argument))
            if any(source.managed and source not in self._caused for source in sources):
                return None
            if sources and not found:
                found = _Caused(
                    self._caused[sources[0]].read if sources[0].managed else sources[0], sources[0], argument
                )
        return found

    def _unknown_sources(self, item: ResourceChange, argument: str) -> Iterator[ResourceChange]:
        flow = self._workspace.flow
        blocks = flow.sources(item.block, argument)
        declared = self._workspace.graph.declarations.get(item.block)
        if (
            flow.is_opaque(item.block, argument)
            or declared is None
            or (argument != TRIGGER and argument not in declared.arguments)
        ):
            # Plan JSON hides locals and dynamic blocks, so any dependency whose result is unknown may be the source.
            stored = self._workspace.stored.dependencies.get(item.block, ())
            blocks = (
                *blocks,
                *(name for name in stored if any(other.action != "update" for other in self._related(name, item))),
            )
        for block in blocks:
            for source in self._related(block, item):
                if source.action == "update" and argument != TRIGGER:
                    read = flow.results_read(item.block, argument, block)
                    if source.unknown and ("" in read or not read.isdisjoint(source.unknown)):
                        yield source
                elif source.action not in ("delete", "forget"):
                    yield source

    def _related(self, block: Block, item: ResourceChange) -> list[ResourceChange]:
        """The changes of a block that can reach an instance. With equal keys, instances are taken to pair up."""
        by_module = self._pending.get(block, {})
        if not by_module:
            return []
        path = module_path(next(iter(by_module)))
        if path == module_path(item.module):
            changes = by_module.get(item.module, [])
        else:
            changes = [
                change for module, found in by_module.items() if _can_meet(module, item.module) for change in found
            ]
        if item.key is not None and any(
            item.key in other.keys for other in self._workspace.stored.objects.get(block, ())
        ):
            return [change for change in changes if change.key == item.key]
        return [change for change in changes if change.key == item.key] or changes

    def _origin(self, read: ResourceChange) -> _Origin:
        if (read.block, read.module) not in self._origins:
            self._origins[read.block, read.module] = self._find_origin(read)
        return self._origins[read.block, read.module]

    def _find_origin(self, read: ResourceChange) -> _Origin:
        workspace, graph = self._workspace, self._workspace.graph
        declared = graph.declarations.get(read.block)
        is_unknown = read.reason == "read_because_config_unknown"
        sources = [
            source
            for name in (declared.arguments if declared and is_unknown else ())
            for source in self._unknown_sources(read, name)
        ]
        if real := next((source for source in sources if source.managed and source not in self._caused), None):
            return _Origin(read, real, None)
        self._origins[read.block, read.module] = _Origin(read, None, None)
        if sources:
            return self._origin(self._caused[sources[0]].read if sources[0].managed else sources[0])
        pending = graph.bits(self._pending)
        triggers = [
            (change, wait)
            for wait in workspace.deferral.waits.get(read.block, ())
            for block in graph.blocks_in(wait.blocks & pending)
            for change in self._related(block, read)[:1]
            or [found[0] for found in self._pending[block].values() if found[0].module == read.module]
        ]
        return _Origin(read, *min(triggers, key=lambda found: found[0] in self._caused, default=(None, None)))

    def _opening(self, origin: _Origin) -> list[Link]:
        if origin.trigger is None:
            return []
        trigger, read = address_of(origin.trigger), address_of(origin.read)
        if origin.wait:
            return [deferral_link(self._workspace, trigger, read, origin.wait)]
        return [
            Link(
                source=trigger,
                target=read,
                reason=f"the arguments of the read come from {trigger}, and are not known until apply",
                origin=self._workspace.graph.origin(origin.read.block),
            )
        ]

    def _fixes(self, origin: _Origin, reads: list[Block], gain: str) -> tuple[Fix, ...]:
        if origin.wait is None:
            return (
                Fix(
                    kind="advice",
                    summary=(
                        "Take the value from the resource that provides it, or give the read arguments that are "
                        "known at plan time."
                    ),
                ),
            )
        triggers = [
            block
            for block, modules in self._pending.items()
            if any(item not in self._caused for found in modules.values() for item in found)
        ]
        return read_at_plan_time(self._workspace, origin.wait, reads, triggers, gain)

    def _replacements(self, items: list[ResourceChange]) -> Finding:
        origins = list(dict.fromkeys(self._origin(self._caused[item].read) for item in items))
        origin = origins[0]
        reads = list(dict.fromkeys(self._caused[item].read.block for item in items))
        names = sorted(map(address_of, items))
        is_needed = origin.wait is None and origin.trigger is not None
        steady = all(is_steady_read(resource_type(read)) for read in reads)
        verdict = (
            "may well be needed"
            if is_needed and not steady
            else "is very likely needless"
            if steady
            else "is likely needless"
        )
        why = [
            f"The read is deferred because {cause_of(origin.wait)}, where a change is pending."
            if origin.wait
            else "The read waits for apply."
        ]
        why.append(
            "Its result is then unknown, and an unknown value in an attribute that forces replacement replaces "
            "the object even if it turns out the same."
        )
        if any(item.action == "create-delete" for item in items):
            why.append(
                "With create_before_destroy, destroying the old object can undo the new one where both are the "
                "same thing, as with a policy attachment."
            )
        links = [link for found in origins[:3] for link in self._opening(found)]
        for item in list({item.block: item for item in reversed(items)}.values())[::-1][:_SHOWN_LINKS]:
            caused = self._caused[item]
            ends = (address_of(caused.source), address_of(item))
            links.append(
                value_link(
                    self._workspace,
                    caused.source.block,
                    item.block,
                    caused.argument,
                    "which forces its replacement",
                    ends,
                )
            )
        return Finding(
            id=finding_id("deferred-replace", origin.key),
            rule="deferred-replace",
            severity="critical",
            summary=(
                f"{listed(names)} {verb(names, 'is', 'are')} replaced only because the read of {listed(reads)} is "
                f"deferred. That {verdict}."
            ),
            why=" ".join(why),
            addresses=tuple(names),
            fixes=self._fixes(
                origin,
                [found.read.block for found in origins],
                f"The read happens at plan time; {counted(len(names), 'replacement')} become 0 if its result is "
                "unchanged.",
            ),
            chain=tuple(links),
        )

    def _failures(self) -> Iterator[Finding]:
        groups: dict[str, list[tuple[ResourceChange, Block]]] = defaultdict(list)
        planned = {item.block for item in self._plan.changes}
        for read in {item.block: item for item in self._reads}.values():
            for block, argument in self._workspace.flow.consumers.get(read.block, ()):
                if argument == REPETITION and block not in planned:
                    groups[self._origin(read).key].append((read, block))
        for key, pairs in groups.items():
            origin = self._origin(pairs[0][0])
            reads, blocks = (
                list(dict.fromkeys(read.block for read, _ in pairs)),
                list(dict.fromkeys(block for _, block in pairs)),
            )
            links = [
                value_link(self._workspace, read.block, block, REPETITION, "which must be known to plan")
                for read, block in pairs
            ]
            yield Finding(
                id=finding_id("deferred-replace", "failed", key),
                rule="deferred-replace",
                severity="critical",
                summary=(
                    f"The plan failed: the count or for_each of {listed(blocks)} comes from {listed(reads)}, whose "
                    "read is deferred."
                ),
                why=f"The read is deferred because {cause_of(origin.wait)}, where a change is pending."
                if origin.wait
                else "The read waits for apply.",
                fixes=self._fixes(origin, reads, "The read happens at plan time, so count and for_each are known."),
                chain=(*self._opening(origin), *links[:_SHOWN_LINKS]),
            )


def _can_meet(one: str, other: str) -> bool:
    """Whether one module instance holds the other, or their paths part at different calls."""
    outer, inner = sorted((one, other), key=len)
    path = module_path(outer)
    return not path or not (module_path(inner) + ".").startswith(path + ".") or inner.startswith(outer + ".")
