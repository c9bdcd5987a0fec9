"""Ways to make every plan quicker. Each is simulated by pricing the work that is left, and a patch by a trial."""

import dataclasses
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate

from msgspec.structs import replace

from tfknot.addrs import is_managed, kind_of, label_of, name_in_module, root_unit
from tfknot.cost.plan_time import PlanCost
from tfknot.cost.rates import rates_of
from tfknot.cost.work import Origin, WorkUnit
from tfknot.engine import NEWEST_MEASURED
from tfknot.fixes.first_plan import FirstPlan
from tfknot.fixes.splits import PRINTS_THE_GAIN, TwoStages, split_commands, upstream_of
from tfknot.fixes.verifier import Candidate, Verifier, actions_of, at, does_no_harm
from tfknot.graph.configuration.nodes import close_node, expand_node
from tfknot.graph.walks import reachable
from tfknot.grouping import grouped, unique
from tfknot.options import Thresholds
from tfknot.planning.edits.edit import Edit
from tfknot.planning.edits.ordering import NarrowDependency
from tfknot.planning.edits.references import ForEachMap, Respell, ThroughLocal
from tfknot.planning.result import PlanResult
from tfknot.report import Fix, PlanTime, TimeCause
from tfknot.wording import amount, listed, time_saved

# The share of the time that a fix must save: an edit, and a move to another engine or workspace.
_WORTH_AN_EDIT = 0.1
_WORTH_A_MOVE = 0.25
# Trying a cut on a larger workspace would take longer than the rest of its analysis.
_MOST_NODES_TO_CUT = 2000
# A quicker plan is not worth the time that it takes to look for fixes.
_WORTH_FIXING_SECONDS = 5
NAMED_SHARE = 0.1
"""The share of a plan's time from which a cause is named, and gets fixes."""
_EACH_KEY = r"\[\s*each\.key\s*\]"


def plan_time_with_fixes(verifier: Verifier, thresholds: Thresholds) -> PlanTime:
    cost = verifier.result.cost
    time = cost.report()
    if time.own_seconds < _WORTH_FIXING_SECONDS and not thresholds.severity(cost.seconds):
        return time
    return replace(time, causes=verifier.shared(_causes_with_fixes))


def _causes_with_fixes(verifier: Verifier) -> tuple[TimeCause, ...]:
    cost, search = verifier.result.cost, _Search(verifier)
    causes = []
    for cause, origins in cost.causes:
        is_heavy = cause.seconds >= NAMED_SHARE * cost.seconds and cause.kind != "start"
        causes.append(replace(cause, fixes=(*search.edits(cause, origins), *search.moves)) if is_heavy else cause)
    return tuple(causes)


class _Search:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._result = verifier.result
        self._cost = verifier.result.cost
        self._workspace = verifier.result.workspace
        self._graph = self._workspace.graph
        self._first_plan = FirstPlan(verifier.result)

    def edits(self, cause: TimeCause, origins: list[Origin]) -> list[Fix]:
        """Changes to the configuration that go to this cause."""
        searches = {
            "block-read": (self._each_value, self._read_once),
            "module-read": (self._each_value, self._read_once),
            "for-each": (self._map_for_each,),
            "distinct": (self._without_distinct,),
            "module-depends-on": (self._narrow_depends_on,),
            "module-calls": (self._merge_calls, self._local_map),
        }
        return [fix for search in searches.get(cause.kind, ()) for fix in search(origins)]

    @cached_property
    def moves(self) -> list[Fix]:
        """What helps whatever the cause."""
        plan = self._cost.plan
        is_large = plan.block_count + len(plan.declared) > _MOST_NODES_TO_CUT
        return self._verifier.working((*self._upgrade(), *(self._even_split() if is_large else self._split())))

    def _fix(
        self, kind: str, summary: str, origins: list[Origin], edits: Sequence[Edit] = (), saved: float | None = None
    ) -> list[Fix]:
        """Unless `saved` says otherwise, the fix saves all the time of the origins."""
        saved, addresses = self._seconds(origins) if saved is None else saved, _addresses(origins)
        if saved < _WORTH_AN_EDIT * self._cost.seconds:
            return []
        candidate = Candidate(kind, summary, addresses[:20], edits, test=self._is_quicker_alone)
        # A slow workspace is slow to plan again too, so the edit is made only for a patch. Otherwise it is priced.
        if self._verifier.patch_writer and not self._workspace.ownership.first_remote_call(addresses):
            fixes = self._verifier.working([candidate])
            if all(fix.simulated for fix in fixes):
                return fixes
        priced = dataclasses.replace(candidate, edits=[], steps=[self._result.scenario], test=partial(_spared, saved))
        return self._verifier.working([priced])

    def _is_quicker_alone(self, after: PlanResult) -> str | None:
        """The edit saves time, and changes nothing else."""
        before = self._result
        is_alike = actions_of(after) == actions_of(before) and does_no_harm(before, after)
        if is_alike and after.cost.seconds <= (1 - _WORTH_AN_EDIT) * before.cost.seconds:
            return _spared(before.cost.seconds - after.cost.seconds, before)
        return None

    def _seconds(self, origins: Iterable[Origin], *units: WorkUnit) -> float:
        """All that these origins cost, or only these units of it."""
        if not units:
            return sum(map(self._cost.shares.__getitem__, origins))
        rates, counts = rates_of(self._workspace.engine), self._cost.plan.work.units
        return sum(rates[unit] * counts.get(unit, {}).get(origin, 0) for origin in origins for unit in units)

    def _each_value(self, origins: list[Origin]) -> list[Fix]:
        if not (indexing := [origin for origin in origins if origin.indexes_own_collection]):
            return []
        summary = (
            f"In {_places(indexing)}, write each.value instead of {name_in_module(indexing[0].target)}[each.key]: "
            "for_each already iterates over it."
        )
        edits = [Respell(origin.address, origin.target, _EACH_KEY, "each.value") for origin in indexing]
        return self._fix("each-value", summary, indexing, edits)

    def _read_once(self, origins: list[Origin]) -> list[Fix]:
        """What is left is one read of each target, in each instance of its module."""
        plan, left = self._cost.plan, {}
        for origin in origins:
            readings = plan.counts.copies[self._graph.paths[origin.target]]
            left[origin.target] = self._cost.shares[origin] / plan.reads[origin] * readings
        name = name_in_module(origins[0].target)
        local = f"all_{label_of(name)}"
        summary = (
            f"Read {listed([name_in_module(target) for target in left])} once, in a local value such as "
            f"`{local} = {name}`, and use local.{local} in {_places(origins)}."
        )
        if any(origin.via == "for_each" for origin in origins):
            summary += " Do so in for_each too, which every instance evaluates again."
        readers = {target: _addresses(item for item in origins if item.target == target) for target in left}
        edits = [ThroughLocal(found, target, "all") for target, found in readers.items()]
        if any(kind_of(origin.address) == "data" for origin in origins):
            edits = []
            summary += " A data source that reads through a local no longer waits for that resource's pending changes."
        return self._fix("read-once", summary, origins, edits, self._seconds(origins) - sum(left.values()))

    def _map_for_each(self, origins: list[Origin]) -> list[Fix]:
        blocks = _addresses(origins)
        summary = (
            f"Build the for_each of {listed(blocks)} as a map in a local value, since a set is sorted again for every "
            "instance. `{ for key in SET : key => key }` has the same keys, so nothing moves."
        )
        saved = self._seconds(origins, "built_key", "set_comparison", "built_set_comparison")
        return self._fix("for-each-map", summary, origins, [ForEachMap(block) for block in blocks], saved)

    def _without_distinct(self, origins: list[Origin]) -> list[Fix]:
        summary = (
            f"In {_places(origins)}, use toset() instead of distinct() if the order does not matter, or group the "
            "items by a key: `{ for item in LIST : item.KEY => item... }`."
        )
        return self._fix("avoid-distinct", summary, origins)

    def _local_map(self, origins: list[Origin]) -> list[Fix]:
        counted = self._graph.configuration.evaluation.module_instances
        calls = [origin for origin in origins if origin.address in counted]
        summary = (
            f"Compute the outputs of {_places(calls)} in a local map, with a for expression. The module has no "
            "resources, so nothing moves."
        )
        return self._fix("local-map", summary, calls) if calls else []

    def _narrow_depends_on(self, origins: list[Origin]) -> list[Fix]:
        summary = (
            f"In {_places(origins)}, let depends_on name an output of the one resource that must come first, instead "
            "of the whole module. Better still, pass that output to the resources that need it, and drop depends_on."
        )
        calls, broad = _addresses(origins), self._cost.dependencies.broad
        narrowed = [self._to_outputs_in_use(call, item.target) for call in calls for item in broad[call]]
        edits = list(filter(None, narrowed)) if all(narrowed) else []
        if edits:
            summary = (
                f"In {_places(origins)}, let depends_on name only the outputs that the call takes as arguments, "
                "instead of the whole module. Check that it needs nothing else of that module."
            )
        return self._fix("narrow-depends-on", summary, origins, edits)

    def _to_outputs_in_use(self, call: str, module: str) -> NarrowDependency | None:
        """Which part of a module must come first shows only in what the call takes from it."""
        graph = self._graph
        given = (item for item in graph.declarations[call].references if item.via == "value" and item.path)
        outputs = dict.fromkeys(item.path[0] for item in given if item.target == graph.declarations[module].name)
        if not outputs or graph.declarations[module].repetition or self._first_plan.reads_that_need(call, module):
            return None
        return NarrowDependency(call, module, tuple(outputs))

    def _merge_calls(self, origins: list[Origin]) -> list[Fix]:
        graph = self._graph
        alike: dict[object, list[Origin]] = defaultdict(list)
        for origin in origins:
            call, module = graph.declarations.get(origin.address), graph.configuration.modules.get(origin.address)
            if call and module and not call.repetition:
                providers = tuple((call.passed_providers or {}).items())
                alike[graph.paths[origin.address], providers, tuple(module.declarations)].append(origin)
        group = max(alike.values(), key=self._seconds, default=[])
        calls = _addresses(group)
        if len(calls) < 2 or not self._can_be_one_call(calls):
            return []
        summary = (
            f"{amount(len(calls))} calls ({listed(calls, 2)}) declare the same resources. If they have one "
            "source, make them one call with for_each, and add a moved block for each."
        )
        return self._fix("merge-calls", summary, group, saved=self._seconds(group[1:], "call", "call_node", "value"))

    def _can_be_one_call(self, calls: Sequence[str]) -> bool:
        """No instance of a call can wait for another, or configure a provider."""
        graph, members = self._graph, set(calls)
        if any(item.kind == "provider" for item in graph.configuration.modules[calls[0]].declarations.values()):
            return False
        inputs = [node for node, path in graph.paths.items() if path in members and kind_of(node) == "var"]
        awaited = reachable([*inputs, *map(expand_node, calls)], graph.edges.__getitem__)
        return not any(node in awaited for call in calls for node in (close_node(call), *graph.outputs(call)))

    def _upgrade(self) -> Iterator[Candidate]:
        engine, before = self._workspace.engine, self._cost.seconds
        if (saved := before - self._cost.seconds_on(NEWEST_MEASURED)) >= _WORTH_A_MOVE * before:
            action = "Move from OpenTofu to" if engine.name == "opentofu" else "Upgrade to"
            summary = f"{action} {NEWEST_MEASURED} or later, which does this work faster."
            yield Candidate("upgrade", summary, steps=[self._result.scenario], test=partial(_spared, saved))

    def _even_split(self) -> Iterator[Candidate]:
        """With no cut tried: each part starts its providers, and one has half the rest or the heaviest unit."""
        units: dict[str, float] = defaultdict(float)
        for origin, seconds in self._cost.shares.items():
            units[root_unit(origin.address)] += seconds
        before, shared = self._cost.seconds, units.pop("", 0)
        slower = shared + max((before - shared) / 2, *units.values(), 0)
        if slower <= (1 - _WORTH_A_MOVE) * before:
            summary = "Split the workspace. `tfknot split` finds where to divide it, and writes the new root modules."
            yield Candidate("split", summary, commands=split_commands(self._workspace), untried_effect=PRINTS_THE_GAIN)

    def _split(self) -> Iterator[Candidate]:
        """The half of the workspace that depends on least goes first."""
        workspace, instances = self._workspace, self._cost.plan.counts.instances
        blocks = sorted(workspace.stored.objects, key=lambda block: len(workspace.stored.dependencies[block]))
        within_half = bisect_right(list(accumulate(instances[block] for block in blocks)), instances.total() / 2)
        first = upstream_of(workspace, blocks[: max(1, within_half)], None)
        earlier = set(map(root_unit, first))
        later = set(map(root_unit, filter(is_managed, instances))) - earlier
        if earlier and later:
            slower = max(PlanCost(workspace, self._cost.changes, part).seconds for part in (earlier, later))
            if slower <= (1 - _WORTH_A_MOVE) * self._cost.seconds:
                yield from TwoStages(self._workspace, first).if_quicker(self._result.scenario)


def _addresses(origins: Iterable[Origin]) -> tuple[str, ...]:
    return unique(origin.address for origin in origins)


def _places(origins: Iterable[Origin]) -> str:
    by_address = grouped((origin.address, origin) for origin in origins)
    return listed([address + at(found[0]) for address, found in by_address.items()], 2)


def _spared(seconds: float, result: PlanResult) -> str:
    """`seconds` is the price of the work that a fix takes away."""
    return f"Planning {time_saved(result.cost.seconds, result.cost.seconds - seconds)}."
