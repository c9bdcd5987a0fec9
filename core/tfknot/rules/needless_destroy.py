"""`needless-destroy`: the plan destroys an object only because its address changed."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from tfknot.addrs import Address, join, resource_type
from tfknot.fixes.moved_blocks import add_moved, blocks_for, with_implied_moves
from tfknot.fixes.verifier import Verifier, advice
from tfknot.grouping import unique
from tfknot.model import Diagnostic, State
from tfknot.planning.edits.relocating import AddMoves, MovedBlock
from tfknot.planning.renamed import Renamed, renamed_in, replaced_for_renames
from tfknot.providers.stateful import data_held_by
from tfknot.readers.hidden_keys import is_hidden, keys_of
from tfknot.report import Finding, Fix, finding_id
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import counted, listed

_MOST_FINDINGS = 20

Cause = tuple[str, str, str]
"""A finding's pattern, and the old and the new name."""


def find(subject: Subject) -> Iterator[Fixable]:
    """One finding for each resource or module that is renamed. Where there are very many, they are told together."""
    renamed = [item for item in renamed_in(subject.result) if item.old not in subject.displaced]
    blocks = blocks_for(subject.result)
    groups: dict[Cause, list[Renamed]] = defaultdict(list)
    for item in renamed:
        if block := blocks.get(item):
            groups["renamed", join(block.path, block.old.block), join(block.path, block.new.block)].append(item)
        else:
            pattern = "shifted" if item.is_shifted else "ambiguous" if item.rivals else "unmovable"
            groups[pattern, item.old.block, "" if item.rivals else item.new.block].append(item)
    if len(groups) > _MOST_FINDINGS:
        each, groups = groups, defaultdict(list)
        for (pattern, _, _), items in each.items():
            groups[pattern, "data" if _data_lost(subject, (item.old for item in items)) else "", ""] += items
    replaced = _dependents(subject, groups)
    for cause, items in groups.items():
        olds = list(dict.fromkeys(old for item in items for old in item.rivals or (item.old,)))
        finding = _finding(subject, cause, items, olds, replaced[cause])
        if cause[0] == "renamed":
            fixes = partial(_moved_blocks, finding, [blocks[item] for item in items], len(set(blocks.values())))
        else:
            fixes = partial(_advice, cause[0], items)
        # Where more objects go than come, some are lost whichever is moved.
        yield Fixable(finding, fixes, list(map(str, (*olds, *replaced[cause]))) if len(olds) <= len(items) else ())


RULE = Rule(id="needless-destroy", title="Needless destroy", scope="change", needs=("changes",), find=find)


def _dependents(subject: Subject, groups: Mapping[Cause, Sequence[Renamed]]) -> dict[Cause, list[Address]]:
    """Each instance that is replaced only for a rename, under the first rename that it depends on."""
    causes = {item.new.block: cause for cause, items in groups.items() for item in items if not item.rivals}
    graph, found = subject.result.workspace.graph, defaultdict(list)
    cause_of = cache(lambda block: next((causes[name] for name in graph.dependencies(block) if name in causes), None))
    for address in replaced_for_renames(subject.result) if causes else ():
        if cause := cause_of(address.block):
            found[cause].append(address)
    return found


def _data_lost(subject: Subject, destroyed: Iterable[Address]) -> str:
    kept = subject.shared(_kept)
    for block in unique(address.block for address in destroyed if address not in kept):
        if held := data_held_by(resource_type(block), subject.thresholds.data_types):
            return f" Destroying {block} loses {held}."
    return ""


def _kept(subject: Subject) -> set[Address]:
    """The objects that their provider only drops from the state, as with `skip_destroy`."""
    return {change.address for change in subject.result.resource_changes if change.kept_by}


def _finding(
    subject: Subject, cause: Cause, items: Sequence[Renamed], olds: Sequence[Address], replaced: Sequence[Address]
) -> Finding:
    pattern, first, engine = cause[0], items[0], subject.workspace.engine.title
    more = f" The same goes for {counted(len(items) - 1, 'more object')}." if len(items) > 1 else ""
    summary = f"{first.old} is destroyed only because its address changes to {first.new}.{more}"
    why = f"{engine} tracks a resource by its address, so it destroys this one and creates it again."
    if pattern == "shifted":
        summary = f"The indexes of {first.old.block} shift: the object at {first.old} now belongs at {first.new}.{more}"
        why = (
            f"With count, {engine} tracks instances by index, so each one gets its neighbour's arguments. A moved "
            "block alone cannot fix that, because it cannot move from an index that is still declared."
        )
    elif pattern == "ambiguous":
        news = listed(item.new for item in items)
        summary = f"The plan destroys {listed(olds)} and creates {news} with the same arguments."
        why += " tfknot cannot tell which object belongs at which new address."
    if replaced:
        why += f" That also replaces {listed(replaced)}."
    lost = _data_lost(subject, (*olds, *replaced))
    is_certain = all(item.is_certain for item in items)
    names = (cause[2], *(address.block for address in (*(item.new for item in items), *olds)))
    return Finding(
        id=finding_id("needless-destroy", *cause),
        rule="needless-destroy",
        severity="critical" if lost else "warning",
        summary=summary,
        why=why + lost,
        addresses=unique(filter(None, names)),
        pattern=pattern,
        assumes=None if is_certain else Diagnostic.of("unknown-arguments-unchanged").message(),
    )


def _moved_blocks(finding: Finding, blocks: Sequence[MovedBlock], in_all: int, verifier: Verifier) -> Iterator[Fix]:
    """Each finding shows its own blocks, and has the patch with those of the whole change."""
    (fix, _), own = verifier.shared(add_moved), AddMoves(with_implied_moves(verifier.result, blocks))
    assert fix
    summary = f"Add {'this moved block' if len(own.blocks) == 1 else 'these moved blocks'}"
    if others := in_all - len(set(blocks)):
        summary += f", and {others:,} more from this change's other findings"
    targets = (join(block.path, block.new.block) for block in own.blocks)
    if call := verifier.result.workspace.ownership.first_remote_call(targets):
        summary += f". You cannot edit {call}, so the place for that is the module that calls it"
    yield replace(fix, summary=f"{summary}.", addresses=finding.addresses, code=own.text)


def _advice(pattern: str, items: Sequence[Renamed], verifier: Verifier) -> Iterator[Fix]:
    workspace = verifier.result.workspace
    if pattern == "ambiguous":
        yield advice("Decide which object belongs at which address, and add a moved block for each.")
        return
    if pattern == "shifted":
        yield advice("Keep each item at its position in the list: add new ones at the end.")
        if workspace.ownership.is_own(items[0].new.block):
            yield advice(
                "Change count to for_each, with keys that name the items. Then run tfknot again, and it prints the "
                "moved blocks."
            )
    summary = "Move the objects in the state, just before this change is applied."
    if any(is_hidden(key) for item in items for key in keys_of(item.new)):
        yield Fix(kind="edit-state", summary=f"{summary} Their new keys come from a secret, and are not shown.")
    elif not any(item.rivals for item in items) and (moves := _in_order(workspace.state, items)):
        command = workspace.engine.command
        commands = tuple(shlex.join((command, "state", "mv", str(old), str(new))) for old, new in moves)
        yield Fix(kind="edit-state", summary=summary, commands=commands)


def _in_order(state: State, items: Sequence[Renamed]) -> list[tuple[Address, Address]]:
    """Each move goes to an address that is free by then. Empty where there is no such order, as for a swap."""
    targets = {item.old: item.new for item in items}
    blocks = {item.old.block for item in items}
    stored = {address for item in state.objects if item.block in blocks for address in item.addresses}
    # The object that is really removed stands in the way. It is put past the last index, where the plan destroys it.
    sources = {new: old for old, new in targets.items()}
    parked = []
    for number, blocker in enumerate((new for new in sources if new in stored and new not in targets), len(stored)):
        if not isinstance(blocker.key, int):
            return []
        parked.append((blocker, blocker._replace(key=number + len(items))))
    try:
        order = list(TopologicalSorter({old: [new] for old, new in targets.items()}).static_order())
    except CycleError:
        return []
    return [*parked, *((old, targets[old]) for old in order if old in targets)]
