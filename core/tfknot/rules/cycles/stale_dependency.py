"""`stale-dependency`: what the state stores is at odds with itself or with the configuration."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from tfknot.formats.addresses import spell_instance
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import DESTROYING, ChangeSet
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Fix, finding_id
from tfknot.rules.cycles.helpers.mismatches import destroy_first_dependencies, reversed_pairs
from tfknot.rules.rule import Rule, Subject
from tfknot.wording import counted, listed, verb


def find(subject: Subject) -> Iterator[Finding]:
    """Where there is a plan, its changes settle whether a mismatch matters."""
    workspace, planned = subject.workspace, subject.planned
    destroyed = (
        {item.block for item in planned.planned if item.action in DESTROYING} if planned and planned.instances else None
    )
    for finding in (
        *_leftovers(workspace, destroyed),
        *_reversals(workspace, destroyed),
        *_missing_create_before_destroy(workspace, planned if destroyed is not None else None),
    ):
        yield replace(finding, fixes=tuple(map(_before_merging, finding.fixes))) if destroyed else finding


def _before_merging(fix: Fix) -> Fix:
    """Run on the new configuration, the fix's command is the very one that fails."""
    summary = fix.summary.replace("the configuration", "the old configuration", 1)
    return replace(fix, summary=f"{summary} Then merge this change.", commands=())


RULE = Rule(id="stale-dependency", title="Stale dependency", needs=("state",), find=find, waits_for_apply=True)


def _finding(cause: tuple[str, ...], summary: str, why: str, addresses: Collection[str], fix: Fix) -> Finding:
    identity = finding_id("stale-dependency", *cause)
    return Finding(
        id=identity,
        rule="stale-dependency",
        severity="warning",
        summary=summary,
        why=why,
        addresses=tuple(addresses),
        fixes=(fix,),
        pattern=cause[0],
    )


def _apply_first(workspace: Workspace, what: str, outcome: str) -> Fix:
    return Fix(
        kind="apply-first",
        summary=f"Apply {what}, with nothing replaced or removed. That {outcome}.",
        commands=(f"{workspace.engine.command} apply",),
    )


def _leftovers(workspace: Workspace, destroyed: set[Block] | None) -> Iterator[Finding]:
    objects = workspace.stored.deposed
    if destroyed is not None:
        # The plan clears them away, which is only a problem beside the destruction of a dependency.
        objects = [item for item in objects if not destroyed.isdisjoint(item.dependencies)]
    if objects:
        instances = list(
            dict.fromkeys(spell_instance(item.block, item.module, key) for item in objects for key in item.keys)
        )
        yield _finding(
            ("deposed",),
            "An apply that did not finish left "
            f"{counted(sum(len(item.keys) for item in objects), 'deposed object')} of {listed(instances)}.",
            "A deposed object always counts as create_before_destroy. Replacing or removing one of its dependencies "
            "without that flag fails with a cycle.",
            dict.fromkeys((*(item.block for item in objects), *instances)),
            _apply_first(workspace, "the configuration as it was", "destroys the deposed objects"),
        )


def _reversals(workspace: Workspace, destroyed: set[Block] | None) -> Iterator[Finding]:
    for one, other in reversed_pairs(workspace):
        if destroyed is None or {one, other} <= destroyed:
            both_stored = one in workspace.stored.knot_of
            yield _finding(
                ("reversed", min(one, other)),
                f"The state says that {one} depends on {other}, and "
                f"{'also' if both_stored else 'the configuration says'} the opposite.",
                f"While both directions count, {_reversal_danger(workspace, one, other)}.",
                (one, other),
                _apply_first(workspace, "the new direction on its own", "rewrites the stored dependencies"),
            )


def _reversal_danger(workspace: Workspace, one: Block, other: Block) -> str:
    providers = [{item.provider for item in workspace.stored.objects[block]} for block in (one, other)]
    if providers[0].isdisjoint(providers[1]) and workspace.engine.behaviour.cross_provider_check != "none":
        return (
            "the order in which the two are destroyed is left to chance: between provider configurations the engine "
            "drops one direction, except in a full destroy, which can fail with a cycle"
        )
    return "replacing or removing the two in one apply fails with a cycle"


def _missing_create_before_destroy(workspace: Workspace, planned: ChangeSet | None) -> Iterator[Finding]:
    actions = {(item.block, item.action) for item in planned.planned} if planned else set()

    def matters(block: Block, dependency: Block) -> bool:
        if planned:
            return (block, "create-delete") in actions and (dependency, "delete") in actions
        return (
            dependency in workspace.orphans
            or not workspace.knows(dependency)
            or _can_lose_instances(workspace, dependency)
        )

    for source, pairs in destroy_first_dependencies(workspace).items():
        if pairs := [pair for pair in pairs if matters(*pair)]:
            yield _mismatch(workspace, source, pairs, in_plan=planned is not None)


def _mismatch(workspace: Workspace, source: Block, pairs: list[tuple[Block, Block]], *, in_plan: bool) -> Finding:
    """`source` sets create_before_destroy. Each pair is a block that has it and a stored dependency that lacks it."""
    pairs.sort(key=lambda pair: pair[1] not in workspace.orphans)
    block = pairs[0][0]
    dependencies = [dependency for other, dependency in pairs if other == block]
    mark = "is create_before_destroy" if block == source else f"inherits create_before_destroy from {source}"
    if in_plan:
        danger = "This change replaces the one and removes objects of the other, which"
    elif gone := [name for name in dependencies if name in workspace.orphans]:
        danger = f"This change removes {listed(gone)}. If it also replaces {block}, it"
    else:
        danger = f"An apply that replaces {block} and removes any of those objects"
    is_new = block not in workspace.stored.creating_first
    # The apply that creates them flags only the instances that a literal index names.
    partly = " on some instances" if all(name in workspace.stored.creating_first for name in dependencies) else ""
    return _finding(
        ("unflagged", source),
        f"{block} {mark}, but its stored {verb(dependencies, 'dependency', 'dependencies')} "
        f"{listed(dependencies)} {verb(dependencies, 'lacks', 'lack')} the flag in the state{partly}.",
        f"A removed object keeps the flag that is stored for it. {danger} fails with a cycle.",
        dict.fromkeys(name for pair in pairs for name in pair),
        _apply_first(
            workspace,
            "create_before_destroy on its own first" if is_new else "the configuration once more",
            "stores the flag on the dependencies",
        ),
    )


def _can_lose_instances(workspace: Workspace, block: Block) -> bool:
    return any(item.keys != (None,) or "[" in item.module for item in workspace.stored.objects[block])
