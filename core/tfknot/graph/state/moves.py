"""What `moved` and `removed` blocks do to a state, block by block."""

import re

from msgspec.structs import replace

from tfknot.formats.addresses import is_within, join, module_path, split_block
from tfknot.formats.model import Block, Objects, State
from tfknot.graph.configuration.builder import ConfigurationGraph

_MODULE_KEY = re.compile(r'module\.[^.\[]+(\[(?:[0-9]+|"(?:[^"\\]|\\.)*+")\])?', re.DOTALL)


def after_moves(state: State, graph: ConfigurationGraph) -> State:
    """Rename the blocks that are no longer declared under their old name. As in the engine, dependencies stay."""
    moves = [
        (join(path, module_path(old)), join(path, module_path(new)))
        for path, module in graph.configuration.modules.items()
        for old, new in module.moves
        if old and new and module_path(old) != module_path(new)
    ]
    if not moves:
        return state
    names = {block: _destination(block, moves, graph) for block in {item.block for item in state.objects}}
    return replace(state, objects=tuple(_renamed(item, names[item.block]) for item in state.objects))


def is_forgotten(item: Objects, graph: ConfigurationGraph, *, is_declared: bool) -> bool:
    """Whether removing these objects leaves the real ones alone. `is_declared` says that their block stays."""
    if is_declared:
        declaration = graph.declarations.get(item.block)
        return item.skip_destroy or (declaration is not None and declaration.skip_destroy)
    # A `removed` block is the later word, so it overrides what the state records.
    for path, module in graph.configuration.modules.items():
        by_default = graph.engine.behaviour.removed_forgets_by_default
        for names, forgets in (
            (module.forgotten, True),
            (module.destroyed, False),
            (module.removed_by_default, by_default),
        ):
            if any(name and is_within(item.block, join(path, name)) for name in names):
                return forgets
    return item.skip_destroy


def _destination(block: Block, moves: list[tuple[str, str]], graph: ConfigurationGraph) -> Block:
    unused = list(moves)
    while block not in graph.providers and (move := next((move for move in unused if is_within(block, move[0])), None)):
        unused.remove(move)
        block = Block(move[1] + block.removeprefix(move[0]))
    return block


def _renamed(item: Objects, block: Block) -> Objects:
    if block == item.block:
        return item
    names = split_block(block)[0].split(".")[1::2]
    keys = ([""] * len(names) + _MODULE_KEY.findall(item.module))[-len(names) :] if names else []
    return replace(
        item, block=block, module=join(*(f"module.{name}{key}" for name, key in zip(names, keys, strict=True)))
    )
