"""Edits that add a block, or move one to where it closes no cycle and waits for nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tfknot.addrs import Address, Resource, parent_module, resource_type, root_unit
from tfknot.errors import NotMechanicalError
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.hcl.syntax import Body, Span
from tfknot.hcl.walker import references
from tfknot.planning.edits.edit import BlockEdit, Edit, free_name

if TYPE_CHECKING:
    from tfknot.hcl.editing import TextEdit
    from tfknot.planning.edits.source import ConfigurationText

_MOST_SCATTERED = 50
"""More `moved` blocks than this go to one place in each file, as a diff with thousands of hunks takes very long."""
_KEEP = "\n  lifecycle {\n    destroy = false\n  }\n"


class MovedBlock(NamedTuple):
    """A `moved` block in the module at `path`, to which its addresses are relative."""

    path: str
    old: Address
    new: Address

    @property
    def lines(self) -> tuple[str, ...]:
        return "moved {", f"  from = {self.old}", f"  to   = {self.new}", "}"


class AddMoves(Edit, frozen=True):
    """Adds `moved` blocks, each above the resource or the module call that it leads to."""

    blocks: tuple[MovedBlock, ...]

    @property
    def alters_actions(self) -> bool:
        return True

    @property
    def text(self) -> tuple[str, ...]:
        """The blocks, with a comment on each that belongs in another module than the root."""
        lines: list[str] = []
        for block in self.blocks:
            lines += ("", *([f"# In the code of {block.path}"] if block.path else []), *block.lines)
        return tuple(lines[1:])

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        above: dict[tuple[str, Span], tuple[Body, dict[str, None]]] = {}
        first: dict[str, Body] = {}
        for block in self.blocks:
            declared = source.loaded.modules[block.path].merged.blocks
            # A block that continues a chain of moves leads to a name that is no longer declared.
            anchor = declared.get(root_unit(block.new.block)) or next(iter(declared.values()))
            if len(self.blocks) > _MOST_SCATTERED:
                anchor = first.setdefault(anchor.file, anchor)
            above.setdefault((anchor.file, anchor.span), (anchor, {}))[1]["\n".join(block.lines)] = None
        for anchor, texts in above.values():
            yield source.file(anchor.file).add_before(anchor, "\n\n".join(texts))


class MoveValidation(BlockEdit, frozen=True):
    """Hands a variable's rules that compare it with another variable to that one."""

    other: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        own, other = (source.declared(address) for address in (self.address, self.other))
        rules = [rule for rule in own.children("validation") if _tests(rule, other.labels[0])]
        texts = [source.file(rule.file).dedented(rule.span) for rule in rules]
        if not rules or any("<<" in text for text in texts):
            raise NotMechanicalError
        yield from (source.file(rule.file).remove(rule.span) for rule in rules)
        yield source.file(other.file).add_to(other, "\n\n".join(texts))


def _tests(rule: Body, variable: str) -> bool:
    condition = rule.attributes.get("condition")
    used = references(condition.expression) if condition else ()
    return any(item.steps[:2] == ("var", variable) for item in used)


class OwnProvider(BlockEdit, frozen=True):
    """Gives a data source or a module call of the root module a copy of its provider, less one argument."""

    provider: str
    argument: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        provider, user = source.declared(self.provider), source.block(self.address)
        file, kind = source.file(provider.file), provider.labels[0]
        parts = [(name, item.file, item.span) for name, item in provider.attributes.items()]
        parts += [(block.type, block.file, block.span) for block in provider.blocks]
        is_in_one_file = all(other == file.name for _, other, _ in parts)
        is_plain = is_in_one_file and not {"alias", "for_each"} & provider.attributes.keys()
        if not is_plain or {"provider", "providers"} & user.attributes.keys():
            raise NotMechanicalError
        alias = free_name(source.graph, "", f"provider.{kind}", "lookups")
        kept = [file.text(span) for name, _, span in sorted(parts, key=lambda part: part[2]) if name != self.argument]
        lines = "".join(f"  {line}\n" for line in kept)
        yield file.add_before(provider, f'provider "{kind}" {{\n  alias = "{alias}"\n\n{lines}}}')
        choice = f"providers = {{ {kind} = {kind}.{alias} }}" if user.type == "module" else f"provider = {kind}.{alias}"
        yield source.file(user.file).add_to(user, choice)


class HoistRead(BlockEdit, frozen=True):
    """Moves a data source that refers to nothing to its module's caller, which passes in what is used of it."""

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        graph, path = source.graph, source.graph.paths[self.address]
        read, call, kind = source.block(self.address), source.block(path), resource_type(self.address)
        file = source.file(read.file)
        if {"count", "for_each", "provider"} & read.attributes.keys() or "path." in file.text(read.span):
            raise NotMechanicalError
        # Every other call would lack the new variable. A module outside the root's folder likely has some elsewhere.
        folders = [module.folder for module in source.loaded.modules.values()]
        if (folder := source.loaded.modules[path].folder).startswith("../") or folders.count(folder) > 1:
            raise NotMechanicalError
        label = free_name(graph, parent_module(path), f"data.{kind}", read.labels[1])
        passed = {}
        for use in source.uses_in_module(self.address):
            if not (attribute := use.steps[0] if use.steps else None):
                raise NotMechanicalError
            words = dict.fromkeys((kind.partition("_")[2], read.labels[1], attribute))
            name = free_name(graph, path, "var", "_".join(words))
            passed[name] = f"data.{kind}.{label}.{attribute}"
            yield source.respelled(use, f"var.{name}", attribute)
        if not passed:
            raise NotMechanicalError
        yield file.replace(read.span, "\n\n".join(f'variable "{name}" {{}}' for name in passed))
        text, outer = file.text(read.span), source.file(call.file)
        yield outer.add_before(call, f'data "{kind}" "{label}" {text[text.index("{") :]}')
        yield from (outer.add_to(call, f"{name} = {value}") for name, value in passed.items())


class AddRemoved(Edit, frozen=True):
    """Adds a `removed` block to the root module for each of some resources that are no longer declared."""

    blocks: tuple[Resource, ...]
    acts_on_changes = True

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        names = [name for name, _ in source.loaded.modules[""].files if not name.endswith((".json", "override.tf"))]
        if not names:
            raise NotMechanicalError
        file = source.file("main.tf" if "main.tf" in names else names[0])
        keep = _KEEP if source.graph.engine.behaviour.removed_takes_lifecycle else ""
        text = "".join(f"\nremoved {{\n  from = {block}\n{keep}}}\n" for block in self.blocks)
        yield file.insert(len(file.data), text)

    def in_changes(self, workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
        blocks = set(self.blocks)
        return changes.amended(lambda item: item.block in blocks, action="forget")
