"""Gathers the many small shares of a plan's time into a few causes, and says what each is."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from tfknot.addrs import module_of
from tfknot.cost.change import ChangeWork
from tfknot.cost.plan_work import LARGE_BLOCK, PlanWork
from tfknot.cost.work import Origin
from tfknot.grouping import grouped
from tfknot.report import TimeCause
from tfknot.wording import amount, counted, rounded

# Shares of the whole time: from which a block is a cause of its own, and below which a cause is left out.
_STANDS_ALONE = 0.1
_NEGLIGIBLE = 0.02
# These come from the sum of many blocks, so that no single one is to blame.
_SPREAD = frozenset({"module-depends-on", "dependencies", "module-calls", "blocks"})


def causes_of(shares: Mapping[Origin, float], plan: PlanWork, load: ChangeWork) -> list[tuple[TimeCause, list[Origin]]]:
    """The heaviest first, each with the origins that it stands for."""
    total = sum(shares.values())
    by_block = grouped(
        ((item.kind, "" if item.kind in _SPREAD else item.address, item.target), item) for item in shares
    )
    groups: dict[object, list[Origin]] = defaultdict(list)
    for key, origins in by_block.items():
        is_alone = key[1] and sum(map(shares.__getitem__, origins)) >= _STANDS_ALONE * total
        groups[key if is_alone else key[0]] += origins

    found = []
    for origins in groups.values():
        if (seconds := sum(map(shares.__getitem__, origins))) >= _NEGLIGIBLE * total:
            origins.sort(key=shares.__getitem__, reverse=True)
            found.append((_cause(origins, seconds, plan, load), origins))
    return sorted(found, key=lambda pair: -pair[0].seconds)


def _cause(origins: list[Origin], seconds: float, plan: PlanWork, load: ChangeWork) -> TimeCause:
    heaviest = origins[0]
    if heaviest.kind == "change" and plan.counts.changing:
        heaviest = replace(heaviest, address=plan.counts.changing.most_common(1)[0][0])
    others = len({origin.address for origin in origins}) - 1
    place = heaviest if heaviest.file else plan.workspace.graph.declarations.get(heaviest.address, heaviest)
    return TimeCause(
        kind=heaviest.kind,
        seconds=rounded(seconds),
        summary=_summary(heaviest, others, plan, load),
        address=heaviest.address,
        file=place.file,
        line=place.line,
        others=others,
        target=heaviest.target,
    )


def _summary(origin: Origin, others: int, plan: PlanWork, load: ChangeWork) -> str:
    counts, address, target = plan.counts, origin.address, origin.target
    engine = plan.workspace.engine.title
    alike = f" The same goes for {amount(others)} more." if others else ""
    size = counts.instances.get(address) or counts.copies.get(address) or counts.copies[module_of(address)]
    reader = f"Each of the {amount(size)} instances of {address}" if size > 1 else address
    most = f", most of all in {address}" if address else ""
    match origin.kind:
        case "block-read":
            whole = counted(round(counts.siblings(target)), "instance")
            return f"{reader} makes {engine} rebuild all {whole} of {target}, even to read one.{alike}"
        case "module-read":
            return f"{reader} makes {engine} gather the outputs of every instance of {target}.{alike}"
        case "for-each":
            return f"{reader} evaluates the whole for_each again.{alike}"
        case "distinct":
            pairs = counted(plan.workspace.graph.configuration.evaluation.comparisons[address][0], "pair")
            return f"distinct() in {address} compares each item with every earlier one: {pairs}.{alike}"
        case "module-depends-on":
            return (
                f"Because of depends_on, every resource in {address} depends on every resource in {target}, and on "
                f"all of their dependencies.{alike}"
            )
        case "dependencies":
            return f"{engine} works out and stores every direct and indirect dependency of each resource{most}."
        case "module-calls":
            calls, values = counted(len(counts.copies) - 1, "module call"), plan.module_values
            held = f" and {amount(values)} variables, locals and outputs" if values else ""
            return f"{engine} expands {calls}, with {counted(counts.copies.total() - 1, 'module instance')}{held}."
        case "blocks":
            return f"{engine} builds and walks a graph of {counted(plan.block_count, 'configuration block')}."
        case "instances":
            if others or size < LARGE_BLOCK or address not in counts.instances:
                return f"{engine} plans {counted(counts.instances.total(), 'instance')} in all."
            return f"{engine} plans {counted(size, 'instance')} of {address}."
        case "change":
            edges = counted(load.destroy_edges, "graph edge")
            edges = f", with {edges} to put their destruction in order" if load.destroy_edges else ""
            return f"{engine} plans and orders {counted(counts.changing.total(), 'changing instance')}{edges}."
    return f"{engine} and its providers start, and load their schemas."
