"""Writes the fewest `moved` blocks that take each renamed object to its new address, and no other object."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Address, enclosing_modules, join, kind_of, module_path, parse_address, without_keys
from tfknot.errors import InputError
from tfknot.fixes.verifier import NO_CYCLE_REMAINS, Candidate, Verifier, does_no_harm
from tfknot.graph.changes.change_set import DESTROYING
from tfknot.graph.state.moves import Steps, address_of, path_of, steps_of, without_last_key
from tfknot.grouping import unique
from tfknot.model import ResourceChange
from tfknot.planning.edits.relocating import AddMoves, MovedBlock
from tfknot.planning.renamed import Renamed, renamed_in
from tfknot.planning.result import PlanResult
from tfknot.readers.hidden_keys import is_hidden
from tfknot.report import Fix
from tfknot.wording import counted


class _Statement(NamedTuple):
    """A `moved` block in the module at `path`."""

    path: str
    old: Steps
    new: Steps

    @property
    def keeps_keys(self) -> bool:
        return self.old[-1][1] is None and self.new[-1][1] is None


def blocks_for(result: PlanResult) -> dict[Renamed, MovedBlock]:
    """The block that moves each object. One that no block can move is left out."""
    renamed = [item for item in renamed_in(result) if not item.rivals and not item.is_shifted]
    if not (renamed and result.workspace.engine.behaviour.has_moved_blocks):
        return {}
    writer = _Writer(result, {steps_of(item.old): steps_of(item.new) for item in renamed})
    return {item: block for item in renamed if (block := writer.block(steps_of(item.old), steps_of(item.new)))}


def with_implied_moves(result: PlanResult, blocks: Iterable[MovedBlock]) -> tuple[MovedBlock, ...]:
    """OpenTofu moves a call that gains or loses `count` by itself, but not once a block names something in it."""
    written = dict.fromkeys(blocks)
    if not result.workspace.engine.behaviour.implies_module_moves:
        return tuple(written)
    named = {path for x in written for side in (x.old, x.new) for path in enclosing_modules(join(x.path, side.block))}
    modules = result.workspace.graph.configuration.modules
    said = {join(path, without_keys(to)) for path, module in modules.items() for _, to in module.moves}
    implied: dict[MovedBlock, None] = {}
    for change in (change for change in result.resource_changes if change.moved_from):
        for old, new in zip(parse_address(change.moved_from).calls(), change.address.calls(), strict=False):
            path = module_path(new.instance)
            if old.name == new.name and {old.key, new.key} == {None, 0} and path in named and path not in said:
                implied[MovedBlock("", Address(new._replace(key=old.key).instance), Address(new.instance))] = None
    return (*implied, *written)


class _Writer:
    def __init__(self, result: PlanResult, wanted: Mapping[Steps, Steps]) -> None:
        self._wanted = wanted
        self._workspace = workspace = result.workspace
        self._modules = workspace.graph.configuration.modules
        self._folder = cache(self._folder_of)
        self._is_right = cache(self._moves_only_what_is_wanted)
        self._declared = {steps_of(x.address) for x in result.resource_changes if x.action not in ("delete", "forget")}
        self._declared_prefixes = {steps[:end] for steps in self._declared for end in range(len(steps) + 1)}
        self._stored: dict[tuple[str, Steps, bool], list[tuple[Steps, int]]] = defaultdict(list)
        """What a `from` takes, by the module that it is written in, its address and whether that is of all keys."""
        for steps in (steps_of(x) for item in workspace.state.objects if item.managed for x in item.addresses):
            for depth in range(len(steps)):
                folder = self._folder(path_of(steps[:depth]))
                for end in range(depth + 1, len(steps) + 1):
                    self._stored[folder, steps[depth:end], False].append((steps, depth))
                    self._stored[folder, without_last_key(steps[depth:end]), True].append((steps, depth))
        self._sources: dict[tuple[str, Steps], Steps] = {}
        for path, module in self._modules.items():
            for source, to in module.moves:
                # An address that is not valid is refused where the text is checked.
                with suppress(InputError):
                    self._sources[path, steps_of(parse_address(to))] = steps_of(parse_address(source))

    def block(self, old: Steps, new: Steps) -> MovedBlock | None:
        found = next(filter(self._is_right, self._statements(old, new)), None)
        return MovedBlock(found.path, address_of(found.old), address_of(self._start_of_chain(found))) if found else None

    def _statements(self, old: Steps, new: Steps) -> Iterator[_Statement]:
        """All that take this object where it belongs, the widest first."""
        most = min(len(old), len(new))
        same_tail = next((n for n in range(most - 1) if old[-1 - n] != new[-1 - n]), most - 1)
        for cut in range(same_tail, -1, -1):
            source, target = old[: len(old) - cut], new[: len(new) - cut]
            ends = [(without_last_key(source), without_last_key(target))] if source[-1][1] == target[-1][1] else []
            for one, other in (*ends, (source, target)):
                same_head = next((n for n in range(most - cut - 1) if one[n] != other[n]), most - cut - 1)
                for depth in range(same_head, -1, -1):
                    yield _Statement(path_of(one[:depth]), one[depth:], other[depth:])

    def _moves_only_what_is_wanted(self, statement: _Statement) -> bool:
        path, old, new = statement
        if not self._can_be_written(statement):
            return False
        is_module = kind_of(old[-1][0]) == "module"
        for steps, depth in self._stored.get((self._folder(path), old, statement.keeps_keys), ()):
            end = depth + len(old)
            place = (*steps[:depth], *new[:-1], (new[-1][0], steps[end - 1][1]) if statement.keeps_keys else new[-1])
            moved = (*place, *steps[end:])
            # An object that is destroyed anyway may go along, as long as it does not land on a declared address.
            if self._wanted.get(steps, moved) != moved or steps[:end] in self._declared_prefixes:
                return False
            if steps not in self._wanted and moved in self._declared:
                return False
            # The engine merges nothing into a module or a whole resource that the state already has.
            is_whole = statement.keeps_keys and not is_module
            if (self._folder(""), without_last_key(place) if is_whole else place, is_whole) in self._stored:
                return False
            name = path_of(steps[:end])
            is_declared = name in self._workspace.graph.declarations or name in self._modules
            if statement.keeps_keys and is_declared and steps[: end - 1] in self._declared_prefixes:
                return False
        return True

    def _can_be_written(self, statement: _Statement) -> bool:
        path, old, new = statement
        ownership, keys = self._workspace.ownership, [key for _, key in (*old, *new)]
        shorter, longer = sorted((old, new), key=len)
        is_nested = len(shorter) < len(longer) and path_of(longer[: len(shorter)]) == path_of(shorter)
        if is_nested or any(map(is_hidden, keys)):
            return False
        # Keys come from a module's caller, and other callers have other keys.
        if path and (path not in self._modules or ownership.remote_call_around(path) or str in map(type, keys)):
            return False
        is_remote = ownership.first_remote_call(join(path, path_of(side)) for side in (old, new))
        return not is_remote or self._workspace.engine.behaviour.moves_across_packages

    def _start_of_chain(self, statement: _Statement) -> Steps:
        """The engine refuses two moves to one address, so a new one leads to where the earlier one starts."""
        target = statement.new
        for _ in self._sources:
            places = ((join(statement.path, path_of(target[:n])), target[n:]) for n in range(len(target)))
            starts = ((*target[:n], *self._sources[place]) for n, place in enumerate(places) if place in self._sources)
            earlier = next(starts, None)
            if earlier is None or earlier == statement.old:
                break
            target = earlier
        return target

    def _folder_of(self, path: str) -> str:
        """Calls of one module share its files, and so its `moved` blocks."""
        declared = self._modules[path].declarations.values() if path in self._modules else ()
        return next((posixpath.dirname(item.file) for item in declared if item.file), path) if path else ""


def add_moved(verifier: Verifier) -> tuple[Fix | None, bool]:
    """One fix with all the blocks of the change, and whether it ends the change's cycle.

    It is marked as simulated if a new prediction keeps each object.
    """
    before, ends_cycle = verifier.result, False
    blocks = blocks_for(before)
    if not blocks:
        return None, False

    def test(after: PlanResult) -> str | None:
        nonlocal ends_cycle
        changes: dict[Address, ResourceChange] = {x.address: x for x in after.resource_changes if not x.deposed}
        is_kept = all((x := changes.get(item.new)) and x.moved_from and x.action not in DESTROYING for item in blocks)
        if not is_kept or not does_no_harm(before, after):
            return None
        left, had = (sum(change.action in DESTROYING for change in x.resource_changes) for x in (after, before))
        rest = f"destroys {counted(left, 'object')} instead of {had:,}" if left else "destroys nothing"
        ends_cycle = before.has_cycle and not after.has_cycle
        return f"The plan then {rest}.{f' {NO_CYCLE_REMAINS}' if ends_cycle else ''}"

    edit = AddMoves(with_implied_moves(before, blocks.values()))
    summary = f"Add {'this moved block' if len(edit.blocks) == 1 else 'these moved blocks'}."
    addresses = unique(address.block for item in blocks for address in (item.new, item.old))
    fix = verifier.verify(Candidate("add-moved", summary, addresses, [edit], test=test, edits_caller=True))
    return replace(fix or Fix(kind="add-moved", summary=summary, addresses=addresses), code=edit.text), ends_cycle
