"""Checks the form and the targets of `moved`, `removed` and `import` blocks. The graph checks how moves combine."""

from contextlib import suppress

from tfknot.addrs import (
    Address,
    before_first_key,
    has_keys,
    is_managed,
    join,
    parse_address,
    split_module,
    without_keys,
    words_of,
)
from tfknot.errors import InputError
from tfknot.hcl import expressions as nodes
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import references
from tfknot.model import Configuration
from tfknot.planning.validation.diagnostics import Refusals, invalid, misplaced, missing, refusal
from tfknot.readers.configuration.merging import MergedModule, is_override


def wrong_refactorings(path: str, merged: MergedModule, configuration: Configuration, takes_prefix: bool) -> Refusals:
    """`takes_prefix` says that the engine lets an address in a `moved` block start with `resource.`."""
    imported: dict[Address, Body] = {}
    for block in merged.others:
        if block.type in ("moved", "removed", "import") and is_override(block.file):
            yield misplaced(block, f"a {block.type} block", "an override file")
        elif block.type == "moved":
            yield from _moved(block, takes_prefix)
        elif block.type == "removed":
            yield from _removed(path, block, configuration)
        elif block.type == "import":
            yield from _import(path, block, configuration, imported)


def _moved(block: Body, takes_prefix: bool) -> Refusals:
    yield from missing(block, "from", "to")
    ends = []
    for name in ("from", "to"):
        if attribute := block.attributes.get(name):
            if address := _fixed_address(attribute):
                ends.append(address)
                yield from () if takes_prefix else _prefixed(attribute, name, address)
            else:
                yield invalid(attribute, name, "the address of a resource or a module, with no computed key")
    if len({(bool(end.resource), is_managed(end.resource)) for end in ends}) > 1:
        yield refusal("moved-kinds-differ", block, name=str(ends[0]), other=str(ends[1]))


def _removed(path: str, block: Body, configuration: Configuration) -> Refusals:
    yield from missing(block, "from")
    if attribute := block.attributes.get("from"):
        address = _fixed_address(attribute)
        if address is None or has_keys(str(address)) or not is_managed(address.resource):
            yield invalid(attribute, "from", "the address of a resource or a module, with no instance key")
        elif configuration.declaration(join(path, address.block)):
            yield refusal("removed-still-declared", block, name=str(address))
        else:
            yield from _prefixed(attribute, "from", address)


def _prefixed(attribute: Attribute, name: str, address: Address) -> Refusals:
    if len(words_of(without_keys(keyword(attribute.value)))) > len(words_of(address.block)):
        yield invalid(attribute, name, f"written without the word resource, as {address}")


def _import(path: str, block: Body, configuration: Configuration, earlier: dict[Address, Body]) -> Refusals:
    yield from missing(block, "to")
    if "identity" not in block.attributes:
        yield from missing(block, "id")
    elif "id" in block.attributes:
        yield refusal("conflicting-arguments", block, name="id", other="identity")
    if not (attribute := block.attributes.get("to")):
        return
    # In JSON the address is a string, whose keys can be expressions.
    text = keyword(attribute.value)
    address = _parsed(before_first_key(text) if isinstance(attribute.expression, nodes.Literal) else text)
    if isinstance(attribute.expression, nodes.Literal) and has_keys(text) and words_of(text)[0] == "module":
        return
    if address is None or not address.resource or not is_managed(address.resource):
        yield invalid(attribute, "to", "the address of a resource")
    elif _is_missing(join(path, address.block), configuration):
        yield refusal("import-without-target", block, name=address.block)
    elif (fixed := _fixed_address(attribute)) and "for_each" not in block.attributes:
        first = earlier.setdefault(fixed, block)
        if first is not block:
            place = f"{first.file}:{first.line}"
            yield refusal("duplicate-declaration", block, name=f"an import to {fixed}", hint=place)


def _is_missing(address: str, configuration: Configuration) -> bool:
    """Not where it would lie in a module that is not installed."""
    path, _ = split_module(address)
    return not configuration.declaration(address) if path in configuration.modules else _is_missing(path, configuration)


def _fixed_address(attribute: Attribute) -> Address | None:
    expression = attribute.expression
    is_fixed = isinstance(expression, nodes.Literal | nodes.Access) and len(references(expression)) <= 1
    return _parsed(keyword(attribute.value)) if is_fixed else None


def _parsed(text: str) -> Address | None:
    with suppress(InputError):
        return parse_address(text)
    return None
