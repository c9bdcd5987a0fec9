"""Functions of the engine's built-in provider and of the AWS provider, under their usual local names."""

import itertools
import re

from tfknot.errors import InvalidSyntaxError
from tfknot.hcl.parser import parse_hcl
from tfknot.lang.budget import EvaluationBudget
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.evaluation import Scope, literal_value
from tfknot.lang.functions.maps import mapping
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.numbers import number_text
from tfknot.lang.types import ANY, STRING
from tfknot.lang.values import Value

_IDENTIFIER = re.compile(r"[^\W\d][\w-]*")
_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_ARN_PARTS = ("partition", "service", "region", "account_id", "resource")


@builtin("provider::terraform::encode_expr", ANY, returns=STRING, takes_environment=True)
def _encode_expr(environment: Environment, value: Value) -> str:
    return _source(environment.budget, value, "")


@builtin("provider::terraform::encode_tfvars", ANY, returns=STRING, takes_environment=True)
def _encode_tfvars(environment: Environment, value: Value) -> str:
    if not all(map(_IDENTIFIER.fullmatch, mapping(value))):
        raise EvaluationError("a key is not the name of a variable")
    return _assignments(environment.budget, mapping(value), "")


@builtin("provider::terraform::decode_tfvars", STRING, takes_environment=True)
def _decode_tfvars(environment: Environment, text: str) -> Value:
    environment.budget.spend(len(text) // 2)
    try:
        body = parse_hcl(text.encode(errors="replace"), "the text", environment.limits)
    except InvalidSyntaxError:
        raise EvaluationError("the text is not a valid variables file") from None
    return {name: literal_value(Scope(environment), item.expression) for name, item in body.attributes.items()}


def _source(budget: EvaluationBudget, value: Value, indent: str) -> str:
    if isinstance(value, dict):
        return f"{{\n{_assignments(budget, value, indent + '  ')}{indent}}}" if value else "{}"
    if isinstance(value, tuple):
        items = [_source(budget, item, indent) for item in value]
        budget.make_string(sum(map(len, items)))
        # Where an object ends and its list goes on, the engine indents in a way of its own.
        if any("\n" in item for item in items[:-1]):
            raise NotUnderstoodError
        return f"[{', '.join(items)}]"
    if isinstance(value, str):
        return _quoted(value)
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return number_text(value)  # type: ignore[arg-type]  # the call has ruled out unknown and unseen values


def _assignments(budget: EvaluationBudget, values: dict[str, Value], indent: str) -> str:
    """Laid out as `fmt` does: the signs line up within each run of values that take one line."""
    names = {key: key if _IDENTIFIER.fullmatch(key) else _quoted(key) for key in sorted(values)}
    pairs = [(name, _source(budget, values[key], indent)) for key, name in names.items()]
    lines = []
    for is_long, found in itertools.groupby(pairs, key=lambda pair: "\n" in pair[1]):
        run = list(found)
        width = 0 if is_long else max(len(key) for key, _ in run)
        budget.make_string(len(run) * (len(indent) + width) + sum(len(text) for _, text in run))
        lines += [f"{indent}{key.ljust(width)} = {text}\n" for key, text in run]
    return "".join(lines)


def _quoted(text: str) -> str:
    escaped = text.translate(_ESCAPES)
    if not escaped.isprintable():
        raise NotUnderstoodError
    return '"' + escaped.replace("${", "$${").replace("%{", "%%{") + '"'


@builtin("provider::aws::arn_parse", STRING)
def _arn_parse(arn: str) -> Value:
    prefix, *parts = arn.split(":", len(_ARN_PARTS))
    if prefix != "arn" or len(parts) != len(_ARN_PARTS):
        raise EvaluationError("the string is not an ARN")
    return dict(zip(_ARN_PARTS, parts, strict=True))


@builtin("provider::aws::arn_build", STRING, STRING, STRING, STRING, STRING, returns=STRING)
def _arn_build(*parts: str) -> str:
    return ":".join(("arn", *parts))


@builtin("provider::aws::trim_iam_role_path", STRING, returns=STRING)
def _trim_iam_role_path(arn: str) -> str:
    if not (match := re.match(r"arn:[^:]*:iam::[^:]*:role/", arn)):
        raise EvaluationError("the string is not the ARN of a role")
    return match[0] + arn.rpartition("/")[2]
