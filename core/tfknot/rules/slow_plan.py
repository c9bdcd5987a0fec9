"""`slow-plan`: this change, or the worst case, will stall the engine."""

from collections import Counter, defaultdict

from tfknot.formats.addresses import short_provider
from tfknot.formats.model import Block
from tfknot.graph.changes import ChangeSet
from tfknot.graph.cost import Load, estimate
from tfknot.graph.counting import Census, Group
from tfknot.graph.sizes import heaviest_block_pairs
from tfknot.graph.workspace import Workspace
from tfknot.options import Thresholds
from tfknot.report import Finding, Pair, Step, finding_id
from tfknot.rules.fixes.lighten import Lightener
from tfknot.wording import amount, counted, duration


def find(
    workspace: Workspace, changes: ChangeSet, load: Load, thresholds: Thresholds, replaced: Block | None
) -> Finding | None:
    """`replaced` names the block of the worst case; without it the changes are a plan's or a what-if's."""
    seconds, extrapolated = (result := estimate(workspace.engine, load)).seconds, result.extrapolated
    if seconds < min(thresholds.warning_seconds, thresholds.critical_seconds):
        return None
    pair, providers = _blame(changes, by_crossing=load.checks > 0 and _checks_dominate(workspace, load))
    subject = f"Replacing {replaced} would keep" if replaced else "This change keeps"
    summary = f"{subject} {workspace.engine} busy for {duration(seconds)}{' (extrapolated)' if extrapolated else ''}"
    why = [
        (
            f"The engine wires {counted(load.destroy_edges, 'destroy edge')} between "
            f"{counted(load.instances, 'instance')}, one for each pair."
        )
    ]
    if pair and providers:
        one, other = map(short_provider, providers)
        summary += f": {pair.dependent} (provider {one}) depends on {pair.dependency} (provider {other})"
        whole = workspace.engine.behaviour.cross_provider_check == "whole-graph"
        why.append(
            f"{amount(load.checks)} of them cross provider configurations, and for each it searches "
            f"{'the whole graph' if whole else 'part of the graph'} for a cycle."
        )
    elif pair:
        summary += f": {pair.dependent} depends on {pair.dependency}"
    else:
        why = [f"The engine compares each of the {counted(load.instances, 'changing instance')} with all the others."]
    if pair:
        why.append(f"The heaviest two blocks form {counted(pair.edges, 'pair')} of instances.")
    return Finding(
        # One id for the worst case, so that two blocks trading first place raise no new alert.
        id=finding_id("slow-plan", "worst-case" if replaced else "change"),
        rule="slow-plan",
        severity="critical" if seconds >= thresholds.critical_seconds else "warning",
        summary=summary + ".",
        why=" ".join(why),
        addresses=tuple(
            dict.fromkeys(
                filter(None, (replaced, *((pair.dependency, pair.dependent) if pair else ()), *(providers or ())))
            )
        ),
        fixes=Lightener(workspace, changes, load).fixes(pair, providers),
        **({"scenario": (Step("replace", replaced),), "assumes": "Dependents are replaced too."} if replaced else {}),  # type: ignore[arg-type]
    )


def _checks_dominate(workspace: Workspace, load: Load) -> bool:
    unchecked = Load(instances=load.instances, destroy_edges=load.destroy_edges, blocks=load.blocks)
    return estimate(workspace.engine, unchecked).seconds < 0.9 * estimate(workspace.engine, load).seconds


def _blame(changes: ChangeSet, by_crossing: bool) -> tuple[Pair | None, tuple[str, str] | None]:
    """The two blocks that cost most and, where that is because they cross providers, the two configurations."""
    groups: dict[Block, list[tuple[Group, int]]] = defaultdict(list)
    for item in changes.planned:
        if item.action != "no-op":
            groups[item.block].append((item, len(item.keys)))
    census = Census(member for members in groups.values() for member in members)
    pairs = heaviest_block_pairs(groups, census, by_crossing)
    if not pairs:
        return None, None
    pair = max(pairs, key=lambda pair: pair.cross_provider_edges if by_crossing else pair.edges)
    crossing: Counter[tuple[str, str]] = Counter()
    for row in census.rows(groups[Block(pair.dependent)]):
        if row.dependency == pair.dependency and row.provider != row.dependency_provider:
            crossing[row.provider, row.dependency_provider] += row.pairs
    return pair, max(crossing, key=crossing.__getitem__) if crossing else None
