"""Names the blocks behind a workspace's growth."""

from collections.abc import Mapping

from tfknot.report import BlockSize, Contributors, PlanTime

GrowthCause = tuple[str, tuple[str, ...]]
"""The explanation, and the addresses in it."""


def slowest_cause(plan_time: PlanTime | None) -> GrowthCause:
    why = "This time is paid on every run, whatever changes."
    if not plan_time or not plan_time.causes:
        return why, ()
    cause = plan_time.causes[0]
    return f"{why} The largest part of it: {cause.summary}", tuple(filter(None, (cause.address, cause.target)))


def heaviest_pairs(contributors: Contributors, *, by_edges: bool) -> GrowthCause:
    why = [
        "A replacement has to order every pair of dependent instances, so its cost rises much faster than their number."
    ]
    rank = "edges" if by_edges else "cross_provider_edges"
    blocks = max(contributors.blocks, key=lambda pair: (getattr(pair, rank), pair.edges), default=None)
    aliases = max(contributors.providers, key=lambda pair: pair.cross_alias_edges, default=None)
    if blocks:
        why.append(
            f"The most are where {blocks.dependent} depends on {blocks.dependency}: {blocks.edges:,} pairs of "
            "instances."
        )
    if aliases and aliases.cross_alias_edges:
        why.append(
            f"{aliases.cross_alias_edges:,} dependencies run from provider {aliases.dependent} to provider "
            f"{aliases.dependency}."
        )
    return " ".join(why), (blocks.dependency, blocks.dependent) if blocks else ()


def gainers(
    before: Mapping[str, BlockSize] | None, after: Mapping[str, BlockSize] | None, *, by_aliases: bool
) -> dict[str, str]:
    """The blocks that gained most edges, and those that gained most instances, since edges count for the dependent."""
    if before is None or after is None:
        return {}
    absent = BlockSize(0, 0, 0)
    causes = {}
    for field in ("cross_alias_edges" if by_aliases else "edges", "instances"):
        gains = {
            block: getattr(size, field) - getattr(before.get(block, absent), field) for block, size in after.items()
        }
        ranked = sorted(gains, key=lambda block: (-gains[block], block))[:3]
        for block in ranked:
            if gains[block] > 0 and gains[block] >= gains[ranked[0]] / 10:
                old, new = before.get(block, absent), after[block]
                edges = f", {old.edges:,} to {new.edges:,} dependencies" if new.edges != old.edges else ""
                causes[block] = f"{block} ({old.instances:,} to {new.instances:,} instances{edges})"
    return causes
