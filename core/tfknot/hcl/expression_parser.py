"""Parses the expressions of native HCL."""

import re
import sys
from collections.abc import Callable
from decimal import Decimal

from tfknot.errors import LimitError
from tfknot.hcl import expressions as nodes
from tfknot.hcl.expressions import Expression
from tfknot.hcl.scanner import NAME, Scanner, composed, decode
from tfknot.hcl.template_parser import TemplateParser

_LEVELS = ("||", "&&", "== !=", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_KEYWORDS = {"true": nodes.Literal(True), "false": nodes.Literal(False), "null": nodes.Literal(None)}
_SMALL_NUMBERS = {str(number): nodes.Literal(number) for number in range(100)}
_BARE_KEY = re.compile(rf"({NAME}(?:\.[\w-]++)*+)[ \t]*+(?:=(?![=>])|:(?!:))", re.ASCII)
_FOR = re.compile(r"for(?![\w\x80-\xff-])(?!\s*+[=:.,\]])", re.ASCII)
_FULL_SPLAT = re.compile(r"\[\s*+\*\s*+\]", re.ASCII)
_PLAIN_STEP = re.compile(r"\.(?![.]|\s*+\*)", re.ASCII)
_DOTTED_NAMES = re.compile(rf"{NAME}(?:\.{NAME})++", re.ASCII)
_LONGEST_NUMBER = 1000


class ExpressionParser:
    """Parses the expressions of the native syntax.

    `by_line` is set directly inside a body or an object, where a new line can start the next item.
    """

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self.templates = TemplateParser(scanner, self.expression, self.loop_head)
        self._starts: dict[str, Callable[[], Expression]] = {
            '"': self.templates.quoted,
            "heredoc": self.templates.heredoc,
            "number": self._number,
            "(": self._parenthesised,
            "[": self._tuple,
            "{": self._object,
        }

    def expression(self, by_line: bool = False) -> Expression:
        scanner = self._scanner
        scanner.descend()
        cases = []
        while True:
            result = self._operand(by_line)
            if scanner.kind in _PRECEDENCE:
                result = self._operations(result, 0, by_line)
            if scanner.kind != "?":
                break
            scanner.advance()
            cases.append((result, self.expression(by_line)))
            scanner.expect(":")
        scanner.ascend()
        return nodes.Conditional(tuple(cases), result) if cases else result

    def _operations(self, first: Expression, lowest: int, by_line: bool) -> Expression:
        rest = []
        while (level := self._precedence(by_line)) >= lowest:
            operator = self._scanner.advance()
            rest.append((operator, self._operations(self._operand(by_line), level + 1, by_line)))
        return nodes.Binary(first, tuple(rest)) if rest else first

    def _precedence(self, by_line: bool) -> int:
        scanner = self._scanner
        starts_next_key = by_line and scanner.after_newline and scanner.kind == "-"
        return -1 if starts_next_key else _PRECEDENCE.get(scanner.kind, -1)

    def _operand(self, by_line: bool) -> Expression:
        scanner = self._scanner
        if scanner.kind == "name":
            if scanner.text not in _KEYWORDS and (dotted := scanner.look(_DOTTED_NAMES)):
                return self._reference(dotted, by_line)
            result = self._named(by_line)
        elif start := self._starts.get(scanner.kind):
            result = start()
        elif scanner.kind in ("-", "!"):
            scanner.descend()
            result = nodes.Unary(scanner.advance(), self._operand(by_line))
            scanner.ascend()
        else:
            raise scanner.invalid()
        steps = self._steps(by_line) if scanner.kind in (".", "[") else ()
        return nodes.Access(result, steps) if steps else result

    def _reference(self, dotted: re.Match[str], by_line: bool) -> nodes.Access:
        """Most references start with a few dotted names, which are quicker to take all at once."""
        scanner = self._scanner
        line, start = scanner.line, scanner.start
        scanner.count_tokens(2 * dotted[0].count("."))
        scanner.resume(dotted.end())
        root, *names = map(sys.intern, decode(dotted[0]).split("."))
        rest = self._steps(by_line) if scanner.kind in (".", "[") else ()
        return nodes.Access(nodes.Variable(root, line, start), (*names, *rest))

    def _named(self, by_line: bool) -> Expression:
        scanner = self._scanner
        line, start = scanner.line, scanner.start
        name = scanner.name()
        while scanner.kind == "::":
            name += scanner.advance() + scanner.name()
        if scanner.kind == "(" and not (by_line and scanner.after_newline):
            scanner.advance()
            arguments = self._items(")")
            expands = bool(arguments) and scanner.accept("...")
            scanner.expect(")")
            scanner.called.add(short := name.removeprefix("core::"))
            return nodes.FunctionCall(short, arguments, expands, in_core=short != name)
        return _KEYWORDS.get(name) or nodes.Variable(name, line, start)

    def _number(self) -> nodes.Literal:
        scanner = self._scanner
        if len(scanner.text) > _LONGEST_NUMBER or len(scanner.text.lower().partition("e")[2]) > 9:
            raise LimitError(f"{scanner.file}, line {scanner.line}: a number is past the limit of 1,000 digits")
        text = scanner.advance()
        return _SMALL_NUMBERS.get(text) or nodes.Literal(int(text) if text.isdigit() else Decimal(text))

    def _parenthesised(self) -> Expression:
        self._scanner.advance()
        inner = self.expression()
        self._scanner.expect(")")
        return inner

    def _steps(self, by_line: bool) -> tuple[nodes.Step, ...]:
        scanner = self._scanner
        steps: list[nodes.Step] = []
        while True:
            if scanner.accept("."):
                steps += [self._attribute_splat()] if scanner.accept("*") else self._after_dot()
            elif scanner.kind != "[" or (by_line and scanner.after_newline):
                return tuple(steps)
            elif splat := scanner.look(_FULL_SPLAT):
                scanner.resume(splat.end())
                scanner.descend()
                steps.append(nodes.Splat(self._steps(by_line)))
                scanner.ascend()
            else:
                scanner.advance()
                steps.append(nodes.Subscript(self.expression()))
                scanner.expect("]")

    def _attribute_splat(self) -> nodes.Splat:
        """Unlike `[*]`, it ends at a square bracket: `a.*.b[0]` is the first `b`."""
        steps: list[nodes.Step] = []
        while self._scanner.look(_PLAIN_STEP):
            self._scanner.advance()
            steps += self._after_dot()
        return nodes.Splat(tuple(steps))

    def _after_dot(self) -> list[nodes.Step]:
        scanner = self._scanner
        if scanner.kind != "number":
            return [scanner.name()]
        if not scanner.text.replace(".", "").isdigit() or len(scanner.text) > _LONGEST_NUMBER:
            raise scanner.invalid()
        return [nodes.Subscript(nodes.Literal(int(digits))) for digits in scanner.advance().split(".")]

    def _items(self, closer: str) -> tuple[Expression, ...]:
        items = []
        while self._scanner.kind != closer:
            items.append(self.expression())
            if not self._scanner.accept(","):
                break
        return tuple(items)

    def _tuple(self) -> Expression:
        scanner = self._scanner
        scanner.advance()
        result = self._loop(keyed=False) if scanner.look(_FOR) else nodes.Tuple(self._items("]"))
        scanner.expect("]")
        return result

    def _object(self) -> Expression:
        scanner = self._scanner
        scanner.advance()
        if scanner.look(_FOR):
            loop = self._loop(keyed=True)
            scanner.expect("}")
            return loop
        items = []
        while not scanner.accept("}"):
            key: Expression
            if bare := scanner.look(_BARE_KEY):
                key = nodes.Literal(composed(decode(bare[1])))
                scanner.resume(bare.end())
            else:
                key = self._key()
            items.append((key, self.expression(by_line=True)))
            scanner.accept(",")
        return nodes.Object(tuple(items))

    def _key(self) -> Expression:
        scanner = self._scanner
        is_bare = scanner.kind == "name"
        key = self.expression(by_line=True)
        if not scanner.accept("="):
            scanner.expect(":")
        return nodes.Literal(key.name) if is_bare and isinstance(key, nodes.Variable) else key

    def _loop(self, keyed: bool) -> nodes.For:
        scanner = self._scanner
        head = self.loop_head()
        scanner.expect(":")
        key = None
        if keyed:
            key = self.expression()
            scanner.expect("=>")
        value = self.expression()
        groups = keyed and scanner.accept("...")
        return nodes.For(*head, value, key, self.expression() if scanner.accept("if") else None, groups)

    def loop_head(self) -> tuple[str | None, str, Expression]:
        scanner = self._scanner
        scanner.expect("for")
        key_name, value_name = None, scanner.name()
        if scanner.accept(","):
            key_name, value_name = value_name, scanner.name()
        scanner.expect("in")
        return key_name, value_name, self.expression()
