"""The edits that take away what a read waits for."""

from collections.abc import Iterator, Mapping, Sequence

from tfknot.addrs import Resource, is_within, parent_module, parse_provider, resource_type
from tfknot.fixes.first_plan import FirstPlan
from tfknot.fixes.verifier import Candidate, at
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.configuration.nodes import expand_node
from tfknot.grouping import grouped, unique
from tfknot.model import ResourceChange
from tfknot.planning.edits.edit import Edit
from tfknot.planning.edits.ordering import AwaitCreation, DropListed
from tfknot.planning.edits.references import ThroughLocal, UseResource
from tfknot.planning.edits.relocating import HoistRead
from tfknot.planning.result import PlanResult
from tfknot.providers.knowledge import is_never_updated, schema_of
from tfknot.wording import listed, verb

_MOST_EDITS = 4

Waits = Mapping[Resource, Sequence[Wait]]
"""For each read, every line that defers it."""


class DataSourceEdits:
    """The candidates for letting some data sources be read during the plan."""

    def __init__(self, result: PlanResult, waits: Waits, changes: Sequence[ResourceChange]) -> None:
        """`changes` are those of the plan that defers the reads, if there is one yet."""
        self._graph = result.workspace.graph
        self._ownership = result.workspace.ownership
        self._first_plan = FirstPlan(result)
        self._changes = changes
        self._reads = list(waits)
        self._waits = unique(wait for found in waits.values() for wait in found)
        self._inherit_only = all(
            wait.kind == "module" and is_within(read, wait.holder) for read in waits for wait in waits[read]
        )

    def __iter__(self) -> Iterator[Candidate]:
        yield from self._use_resource()
        moves = list(self._move_reads())
        # Where only depends_on orders the module, the fix that leaves it in place is the safer one.
        moves_first = not all(map(self._keeps_order, self._waits))
        yield from (*moves, self._loosen()) if moves_first else (self._loosen(), *moves)

    def _use_resource(self) -> Iterator[Candidate]:
        graph, read = self._graph, self._reads[0]
        own = (block for wait in self._waits if wait.holder == read for block in graph.blocks_in(wait.blocks))
        twins = [block for block in own if resource_type(block) == resource_type(read)]
        if len(self._reads) > 1 or not twins:
            return
        twin, declared = twins[0], graph.declarations[read]
        ending = "wherever its result is used" if declared.has_conditions else "and delete the data source"
        summary = f"If {read}{at(graph.origin(read))} looks up {twin}, use that resource itself {ending}."
        references = (item for key in graph.waiters[read] for item in graph.references.get(key, ()))
        taken = {item.path[0] for item in references if item.target == read and item.path}
        is_mechanical = (
            len(twins) == 1
            and graph.paths[twin] == graph.paths[read]
            and graph.declarations[twin].repetition == declared.repetition
            and all(self._has_attribute(twin, name) for name in taken)
        )
        yield Candidate("use-resource", summary, (read,), [UseResource(read, twin)] if is_mechanical else [])

    def _move_reads(self) -> Iterator[Candidate]:
        graph, reads = self._graph, self._reads
        if not self._inherit_only or any(self._first_plan.needs(read, wait) for read in reads for wait in self._waits):
            return
        has_inputs = any(graph.references[read] for read in reads)
        summary = (
            f"Move {listed(reads)} to the root module, and pass the {verb(reads, 'result', 'results')} in from each "
            "call of the module."
            + (
                " Let it refer to resources only through local values, since a direct reference delays it."
                if has_inputs
                else ""
            )
        )
        if not all(map(self._ownership.is_own, reads)):
            summary = (
                f"Replace {listed(reads, 2)} with an input variable, so that callers read the data and pass it in."
            )
        is_mechanical = not has_inputs and all(map(self._reads_alike_in_root, reads))
        yield Candidate("move-read", summary, tuple(reads), [HoistRead(read) for read in reads if is_mechanical])

    def _reads_alike_in_root(self, read: Resource) -> bool:
        call, provider = self._graph.paths[read], parse_provider(self._graph.providers[read])
        return not (parent_module(call) or provider.module or provider.alias)

    def _loosen(self) -> Candidate:
        by_holder = grouped((wait.holder, wait) for wait in self._waits)
        edits = {holder: self._loosened(holder, waits) for holder, waits in by_holder.items()}
        sentences = [sentence for sentence, _ in edits.values()][:_MOST_EDITS]
        if rest := list(edits)[_MOST_EDITS:]:
            sentences.append(f"Do likewise in {listed(rest)}.")
        kinds = {wait.kind for wait in self._waits}
        is_mechanical = all(amendments for _, amendments in edits.values())
        amendments = [item for _, found in edits.values() for item in found if is_mechanical]
        if amendments and kinds != {"module"} and not any(isinstance(item, AwaitCreation) for item in amendments):
            sentences.append("The data source then reads the infrastructure as it is before the apply.")
        kind = "replace-depends-on" if "module" in kinds else "loosen-read"
        return Candidate(kind, " ".join(sentences), tuple(edits), amendments)

    def _loosened(self, holder: str, waits: list[Wait]) -> tuple[str, list[Edit]]:
        """In words, and as edits if all of it is mechanical."""
        name = holder + at(waits[0].reference or self._graph.origin(holder))
        if waits[0].kind == "module":
            return self._loosened_call(holder, name, waits)
        read = Resource(holder)
        if needed := [wait for wait in waits if wait.kind != "condition" and self._first_plan.needs(read, wait)]:
            return self._awaiting_creation(read, name, waits, needed)
        targets = grouped(unique((wait.kind, wait.target) for wait in waits))
        steps: dict[str, list[Edit]] = {}
        if entries := targets["depends_on"]:
            steps[f"remove {listed(entries)} from depends_on"] = [DropListed(read, frozenset(entries))]
        if referred := targets["reference"]:
            edits: list[Edit] = [ThroughLocal((read,), target) for target in referred]
            steps[f"refer to {listed(referred)} through a local value"] = edits
        if targets["condition"]:
            steps["move the condition to the resource that uses the value"] = []
        amendments = [item for found in steps.values() for item in found if all(steps.values())]
        return f"In {name}, {listed(steps)}.", amendments

    def _loosened_call(self, call: str, name: str, waits: list[Wait]) -> tuple[str, list[Edit]]:
        targets = list(dict.fromkeys(wait.target for wait in waits))
        if needing := unique(read for target in targets for read in self._first_plan.reads_that_need(call, target)):
            return (
                f"Keep the depends_on of {name} for now: in a new workspace, what {listed(needing, 1)} looks up may "
                f"not exist until {listed(targets)} is created. Replace the lookup with an input variable, then remove "
                "depends_on."
            ), []
        order = (
            "Resources in the module still wait for the values that its arguments pass in."
            if all(map(self._keeps_order, waits))
            else "If a resource in the module has to wait, pass it an attribute or output of what it waits for."
        )
        edit = DropListed(call, frozenset(targets))
        return f"Remove {listed(targets)} from the depends_on of {name}. {order}", [edit]

    def _awaiting_creation(
        self, read: Resource, name: str, waits: list[Wait], needed: list[Wait]
    ) -> tuple[str, list[Edit]]:
        targets = list(dict.fromkeys(wait.target for wait in needed))
        target = targets[0]
        summary = (
            f"In a new workspace, what {name} looks up may not exist until {listed(targets)} is created. So instead of "
            f"naming {target} in the data source, put its id in a local value and use that in one argument. The data "
            "source then waits only while the resource is created or replaced."
        )
        is_mechanical = len(waits) == 1 and waits[0].kind == "depends_on" and self._keeps_its_id(target)
        return summary, [DropListed(read, frozenset([target])), AwaitCreation(read, target)] if is_mechanical else []

    def _keeps_its_id(self, block: str) -> bool:
        """Whether this is one resource, whose id is known in the plan that defers the read."""
        declared = self._graph.declarations.get(block)
        if not declared or declared.kind != "resource" or declared.repetition or is_never_updated(resource_type(block)):
            return False
        changes = (item for item in self._changes if item.block == block)
        is_kept = all(item.action in ("no-op", "update") and "id" not in item.unknown for item in changes)
        return is_kept and self._has_attribute(block, "id")

    def _keeps_order(self, wait: Wait) -> bool:
        """Whether an argument of the module call also leads to what its depends_on names."""
        if wait.kind != "module":
            return True
        graph = self._graph
        inputs = (key for key in graph.waiters[expand_node(wait.holder)] if graph.node(key).kind == "variable")
        given = (item for key in inputs for item in graph.references[key])
        named = graph.bits(block for block in graph.blocks_in(wait.blocks) if is_within(block, wait.target))
        return any(graph.reach(key) & named for item in given for key in graph.targets(item))

    def _has_attribute(self, resource: str, name: str) -> bool:
        """Where the type was not measured, only its id and the arguments that are set are sure."""
        schema = schema_of(resource_type(resource))
        return name in (schema.fields if schema else ("id", *self._graph.declarations[resource].arguments))
