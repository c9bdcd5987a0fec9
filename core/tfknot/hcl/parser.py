"""Native HCL. It also takes what engines up to 0.11 allowed, so it is not a validator."""

import re

from tfknot.errors import InvalidSyntaxError
from tfknot.hcl.expression_parser import ExpressionParser
from tfknot.hcl.expressions import Expression, Literal
from tfknot.hcl.outline import outline
from tfknot.hcl.scanner import Scanner, decode
from tfknot.hcl.syntax import Attribute, Body, Span
from tfknot.options import Limits
from tfknot.text import NOT_UTF8

# Up to 0.11 an argument's name could be quoted or dotted, and a comma could follow its value.
_OLD_NAME = re.compile(r'(?:"([^"$\n]++)"|([\w-]++(?:\.[\w-]++)++))(?=[ \t]*+=(?![=>]))', re.ASCII)
_NO_CALLS = frozenset[str]()


def parse_hcl(source: bytes, file: str, limits: Limits) -> Body:
    scanner = Scanner(source, file, limits)
    top = Body("", (), file, 1, span=Span(0, len(source)))
    scanner.advance()
    parser = _BodyParser(scanner)
    try:
        parser.fill(top, "end")
    except RecursionError:
        raise scanner.too_deep() from None
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, source.rfind(error.object, 0, scanner.end) + error.start) + 1
        raise InvalidSyntaxError(file, line, NOT_UTF8) from None
    top.tokens, top.marked_gaps = scanner.tokens, scanner.marked_gaps
    top.old_syntax, top.repeats = parser.old_syntax, parser.repeats
    return top


def parse_template(text: str, file: str, limits: Limits, line: int | None = None) -> Expression:
    """A template file, or a string of the JSON syntax, which lies on the one `line`."""
    scanner = Scanner(text.encode(errors="replace"), file, limits, line)
    try:
        return ExpressionParser(scanner).templates.whole_text()
    except RecursionError:
        raise scanner.too_deep() from None
    except InvalidSyntaxError:
        raise InvalidSyntaxError(file, scanner.line, "a string is not a valid template") from None


def parse_expression(text: str, file: str, limits: Limits, line: int | None = None) -> Expression:
    """One expression: a `-var` flag's value, or a type or an address that the JSON syntax holds in a string."""
    scanner = Scanner(text.encode(errors="replace"), file, limits, line)
    scanner.advance()
    try:
        expression = ExpressionParser(scanner).expression()
    except RecursionError:
        raise scanner.too_deep() from None
    if scanner.kind != "end":
        raise scanner.invalid()
    return expression


class _BodyParser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._expressions = ExpressionParser(scanner)
        self.old_syntax: list[int] = []
        self.repeats: list[int] = []

    def fill(self, body: Body, closer: str) -> None:
        scanner = self._scanner
        while scanner.kind != closer:
            line, start = scanner.line, scanner.start
            name = self._name()
            if scanner.accept("="):
                scanner.called.clear()
                expression = self._expressions.expression(by_line=True)
                span = Span(start, scanner.previous_end)
                if name in body.attributes:
                    self.repeats.append(line)
                shape, functions = outline(expression, line), frozenset(scanner.called) if scanner.called else _NO_CALLS
                body.attributes[name] = Attribute(shape, scanner.file, line, expression, span, functions)
                if scanner.accept(","):
                    self.old_syntax.append(line)
            else:
                block = Body(name, self._labels(), scanner.file, line)
                scanner.descend()
                self.fill(block, "}")
                scanner.ascend()
                block.span = Span(start, scanner.end)
                scanner.advance()
                body.blocks.append(block)

    def _name(self) -> str:
        scanner = self._scanner
        is_plain = scanner.kind == "name" and scanner.source.startswith(" ", scanner.end)
        if not is_plain and (old := scanner.look(_OLD_NAME)):
            self.old_syntax.append(scanner.line)
            scanner.resume(old.end())
            return decode(old[1] or old[2])
        return scanner.name()

    def _labels(self) -> tuple[str, ...]:
        scanner = self._scanner
        labels = []
        while not scanner.accept("{"):
            if scanner.after_newline:
                raise scanner.invalid()
            label = self._expressions.templates.quoted() if scanner.kind == '"' else Literal(scanner.name())
            if not isinstance(label, Literal):
                raise scanner.invalid()
            labels.append(str(label.value))
        return tuple(labels)
