"""Native HCL, through tree-sitter."""

import re
from collections.abc import Iterator

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser, Point

from tfknot.errors import InputError, LimitError
from tfknot.formats.addresses import unquote
from tfknot.formats.configuration.syntax import (
    Attribute,
    Body,
    Choice,
    Computed,
    Dynamic,
    Index,
    Traversal,
    TraversalStep,
    Value,
)
from tfknot.options import Limits

_LANGUAGE = Language(tree_sitter_hcl.language())
# Valid input that the grammar refuses. Each rewrite keeps all references and lines.
_GRAMMAR_GAPS = (
    # An exponent that follows no decimal point.
    (re.compile(rb'(?<![\w."-])((?:[0-9]*+-)?[0-9]++)[eE][+-]?[0-9]+\b'), rb"\1"),
    # An object's key that would go on with the value before it, as a call or a subtraction.
    (re.compile(rb"^([ \t]*+)(?=(?:\([^\n]*?\)|-[0-9]++)[ \t]*+(?:=(?![=>])|:))", re.MULTILINE), rb"\1!"),
)
# Up to 0.11 an argument's name could be quoted or dotted, and a comma could follow its value.
_OLD_NAME = re.compile(rb'^([ \t]*+)(?:"([^"$\n]++)"|([\w-]++(?:\.[\w-]++)++))(?=[ \t]*+=(?![=>]))', re.MULTILINE)
_OLD_COMMA = re.compile(rb'^([ \t]*+[\w-]++[ \t]*+=[ \t]*+(?:"[^\n]*"|\w++|\[[^\n]*\])),[ \t]*+$', re.MULTILINE)
_CHUNK = 256
_MOST_READINGS = 200
_POSTFIXES = frozenset({"get_attr", "index", "splat"})
_WRAPPERS = frozenset(
    {"expression", "literal_value", "collection_value", "template_expr", "template_interpolation", "for_expr"}
)
_KEEPING_FIELDS = frozenset({"merge", "try", "coalesce", "tomap", "sensitive", "nonsensitive"})
_PUNCTUATION = frozenset(
    {
        "comment",
        "template_interpolation_start",
        "template_interpolation_end",
        "strip_marker",
        "tuple_start",
        "tuple_end",
    }
)
_LOOPS = {"for_tuple_expr": "for_intro", "for_object_expr": "for_intro", "template_for": "template_for_start"}
_INTEGER = re.compile(r"[0-9]{1,18}")
_BARE_KEY = re.compile(r"[\w.-]+")


def parse_hcl(source: bytes, file: str, limits: Limits) -> Body:
    root = _parse(source, file)
    top = Body("", (), file, 1)
    _Reader(file, limits).fill(top, root, 0)
    return top


def parse_template(text: str, file: str, line: int) -> Computed:
    """A string of the JSON syntax."""
    marker = "END_OF_TEMPLATE"
    while marker in text:
        marker += "_" * len(marker)
    try:
        root = _parse(f"value = <<{marker}\n{text}\n{marker}\n".encode(errors="replace"), file)
    except InputError:
        raise InputError(f"{file}, line {line}: a string is not a valid template") from None
    traversals = [traversal._replace(line=line) for traversal in _traversals(root)]
    return Computed(traversals, len(traversals) == 1 and re.fullmatch(r"\$\{[\w.-]+\}", text) is not None)


def _parse(source: bytes, file: str) -> Node:
    for spelling in _spellings(source.replace(b"\r\n", b"\n") + b"\n"):
        root = _parse_within_budget(spelling, file)
        if not root.has_error:
            return root
    node = root
    while not node.is_error and (broken := next((child for child in node.children if child.has_error), None)):
        node = broken
    raise InputError(f"{file}, line {_line(node)}: this is not valid HCL")


def _parse_within_budget(source: bytes, file: str) -> Node:
    """After each blank of a run, or each `/*` that never ends, the parser reads ahead again. No signal can stop it."""
    budget = _MOST_READINGS * (len(source) // _CHUNK + 10)

    def read(offset: int, _point: Point) -> bytes:
        nonlocal budget
        budget -= 1
        return source[offset : offset + _CHUNK] if budget > 0 else b""

    parser = Parser(_LANGUAGE)
    tree = parser.parse(read)
    if budget <= 0:
        raise LimitError(f"{file} is too slow to parse: look for thousands of blanks in a row or of unclosed comments")
    # This reuses the whole tree, and lets its nodes take their text from the bytes, which is faster than `read`.
    return parser.parse(source, tree).root_node


def _spellings(source: bytes) -> Iterator[bytes]:
    """The source, and then ever freer rewrites of it."""
    yield source
    mended = source
    for pattern, replacement in _GRAMMAR_GAPS:
        mended = pattern.sub(replacement, mended)
    if mended != source:
        yield mended
    modern = _OLD_COMMA.sub(rb"\1", _OLD_NAME.sub(_as_identifier, mended))
    if modern != mended:
        yield modern


def _as_identifier(match: re.Match[bytes]) -> bytes:
    return match[1] + re.sub(rb"^(?=[0-9-])|[^\w-]", b"_", match[2] or match[3])


def _line(node: Node) -> int:
    return node.start_point[0] + 1


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in _PUNCTUATION]


class _Reader:
    def __init__(self, file: str, limits: Limits) -> None:
        self._file = file
        self._nesting = limits.nesting

    def fill(self, body: Body, node: Node, depth: int) -> None:
        self._check(depth, node)
        for child in node.named_children:
            if child.type == "body":
                self.fill(body, child, depth)
            elif child.type == "attribute":
                name, *_, expression = _parts(child)
                body.attributes[_text(name)] = Attribute(self._value(expression, depth + 1), self._file, _line(child))
            elif child.type == "block":
                names = [
                    _text(part).strip('"') for part in child.named_children if part.type in ("identifier", "string_lit")
                ]
                block = Body(names[0], tuple(names[1:]), self._file, _line(child))
                self.fill(block, child, depth + 1)
                body.blocks.append(block)

    def _check(self, depth: int, node: Node) -> None:
        if depth > self._nesting:
            raise LimitError(f"{self._file}, line {_line(node)}: nested deeper than the limit of {self._nesting}")

    def _value(self, node: Node, depth: int) -> Value:
        self._check(depth, node)
        parts = _parts(node)
        while True:
            if node.type == "quoted_template" and len(parts) == 3 and parts[1].type == "template_interpolation":
                node = parts[1]
            elif node.type in _WRAPPERS and len(parts) == 1:
                node = parts[0]
            else:
                break
            parts = _parts(node)

        if node.type == "string_lit":
            return unquote(_text(node)[1:-1])
        if node.type == "bool_lit":
            return _text(node) == "true"
        if node.type == "null_lit" or (
            parts and parts[0].type == "literal_value" and _text(parts[0]) == "null" and node.type == "expression"
        ):
            # Where a provider is named, this is the null provider.
            return Computed([Traversal(("null", *_steps(parts, 1)), _line(node))])
        if node.type == "numeric_lit":
            return int(_text(node)) if _INTEGER.fullmatch(_text(node)) else None
        if node.type == "tuple":
            return [self._value(part, depth + 1) for part in parts]
        if node.type == "function_call" and len(parts) == 2 and _text(parts[0]) == "toset":
            items = self._value(_parts(parts[1])[0], depth + 1)
            if isinstance(items, list):
                return items
        if node.type == "object" and (fields := self._fields(parts, depth)) is not None:
            return fields
        if choice := self._choice(node, parts, depth):
            return choice
        if node.type == "variable_expr":
            return Computed([Traversal((_text(node),), _line(node))], whole=True)
        traversals = _traversals(node)
        is_chain = (
            bool(parts) and parts[0].type == "variable_expr" and all(part.type in _POSTFIXES for part in parts[1:])
        )
        return Computed(traversals, is_chain and node.type == "expression" and len(traversals) == 1)

    def _choice(self, node: Node, parts: list[Node], depth: int) -> Choice | None:
        # A long chain of conditionals is no reason to refuse a file: past the limit it is read as one expression.
        if depth > self._nesting // 2:
            return None
        if node.type == "conditional":
            return Choice([self._value(part, depth + 1) for part in parts[1:]], Computed(_traversals(parts[0])))
        if node.type == "function_call" and len(parts) == 2 and _text(parts[0]) in _KEEPING_FIELDS:
            arguments = _parts(parts[1])
            if all(argument.type == "expression" for argument in arguments):
                return Choice([self._value(argument, depth + 1) for argument in arguments], Computed([]))
        if node.type == "for_object_expr":
            intro, key, *_ = (part for part in parts if part.type in ("for_intro", "expression"))
            *names, collection = _parts(intro)
            if len(names) == 2 and _text(key) == _text(names[0]):
                return Choice(
                    [self._value(collection, depth + 1)], Computed(_traversals(node, skip=intro)), keys_only=True
                )
        return None

    def _fields(self, parts: list[Node], depth: int) -> dict[str, Value] | None:
        """None where a key is computed."""
        fields: dict[str, Value] = {}
        for element in parts:
            key, value = element.child_by_field_name("key"), element.child_by_field_name("val")
            if key is None or value is None:
                continue
            name = _text(key) if _BARE_KEY.fullmatch(_text(key)) else self._value(key, depth + 1)
            if not isinstance(name, str):
                return None
            fields[name] = self._value(value, depth + 1)
        return fields


def _traversals(root: Node, skip: Node | None = None) -> list[Traversal]:
    """Every traversal in source order, less those of names that a `for` binds."""
    found: list[Traversal] = []
    pending: list[tuple[Node, frozenset[str]]] = [(root, frozenset())]
    while pending:
        node, bound = pending.pop()
        children = node.named_children
        inner = bound
        if intro_type := _LOOPS.get(node.type):
            intro = next(child for child in children if child.type == intro_type)
            inner = bound | {_text(part) for part in intro.named_children if part.type == "identifier"}
        deeper = []
        for position, child in enumerate(children):
            if child.type == "variable_expr":
                if (name := _text(child)) not in inner:
                    found.append(Traversal((name, *_steps(children, position + 1)), _line(child)))
            elif child.named_child_count and child.type != "get_attr" and child != skip:
                deeper.append((child, bound if child.type == intro_type else inner))
        pending.extend(reversed(deeper))
    return found


def _steps(siblings: list[Node], start: int) -> list[TraversalStep]:
    steps: list[TraversalStep] = []
    for position in range(start, len(siblings)):
        node = siblings[position]
        if node.type == "get_attr":
            steps.append(_text(_parts(node)[0]))
        elif node.type == "index":
            steps.append(_index(_text(node)))
        elif node.type == "splat":
            steps += [Dynamic.INDEX, *_steps(_parts(node)[0].named_children, 0)]
        elif node.type != "comment":
            break
    return steps


def _index(text: str) -> TraversalStep:
    inside = text[1:].removesuffix("]").strip()
    if _INTEGER.fullmatch(inside):
        return Index(int(inside))
    if re.fullmatch(r'"(?:[^"\\]|\\.)*+"', inside) and not re.search(r"(?<!\$)\$\{|(?<!%)%\{", inside):
        return Index(unquote(inside[1:-1]))
    return Dynamic.INDEX
