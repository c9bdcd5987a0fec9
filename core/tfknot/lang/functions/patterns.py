"""Regular expressions. RE2 has Go's syntax, and no pattern makes it backtrack."""

import re
from collections.abc import Iterator
from typing import Any

from tfknot.hcl.scanner import composed
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.types import ANY, STRING, ListType, ObjectType, TupleType, Type
from tfknot.lang.values import ListValue, Unknown, Unseen, Value

_GROUP_REFERENCE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\})")
_COMPARISONS_PER_STEP = 256
_STEPS_PER_MATCH = 4


def compile_pattern(environment: Environment, pattern: str) -> Any:
    if compiled := environment.patterns.get(pattern):
        return compiled
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        if "too large" in str(error):
            raise NotUnderstoodError from None
        raise EvaluationError("the regular expression is not valid") from None
    finally:
        # The library's own cache would keep users' patterns after the prediction.
        re2.purge()
    environment.budget.spend(compiled.programsize)
    if len(environment.patterns) >= 100:
        environment.patterns.clear()
    environment.patterns[pattern] = compiled
    return compiled


def _matches(environment: Environment, compiled: Any, text: str) -> Iterator[Any]:
    """Go skips an empty match that touches the match before it."""
    environment.budget.spend(len(text) * compiled.programsize // _COMPARISONS_PER_STEP)
    previous_end = -1
    for match in compiled.finditer(text):
        # A search may read on to the end of the text before it settles for a short match.
        environment.budget.spend(_STEPS_PER_MATCH + (len(text) - match.end()) // 4096)
        if match.end() != previous_end:
            yield match
        previous_end = match.end()


def _result_type(compiled: Any) -> Type:
    if not compiled.groupindex:
        return TupleType((STRING,) * compiled.groups) if compiled.groups else STRING
    if len(compiled.groupindex) < compiled.groups:
        raise EvaluationError("named and unnamed groups cannot be mixed")
    return ObjectType(dict.fromkeys(compiled.groupindex, STRING))


def _result(match: Any, kind: Type) -> Value:
    if isinstance(kind, ObjectType):
        return dict(match.groupdict())
    return tuple(match.groups()) if isinstance(kind, TupleType) else composed(match[0])


@builtin("regex", STRING, STRING, needs="nothing", takes_environment=True)
def _regex(environment: Environment, pattern: Value, text: Value) -> Value:
    if not isinstance(pattern, str) or isinstance(text, Unseen):
        raise HiddenResultError
    compiled = compile_pattern(environment, pattern)
    kind = _result_type(compiled)
    if not isinstance(text, str):
        return Unknown(kind, not_null=True)
    for match in _matches(environment, compiled, text):
        return _result(match, kind)
    raise EvaluationError("the pattern does not match")


@builtin("regexall", STRING, STRING, returns=ListType(ANY), takes_environment=True)
def _regexall(environment: Environment, pattern: str, text: str) -> Value:
    compiled = compile_pattern(environment, pattern)
    kind = _result_type(compiled)
    results = []
    for match in _matches(environment, compiled, text):
        environment.budget.make_string((match.end() - match.start()) * compiled.groups)
        environment.budget.spend(compiled.groups)
        results.append(_result(match, kind))
    return ListValue(results, kind)


@builtin("replace", STRING, STRING, STRING, returns=STRING, takes_environment=True)
def _replace(environment: Environment, text: str, old: str, new: str) -> str:
    if len(old) < 2 or not (old.startswith("/") and old.endswith("/")):
        environment.budget.make_string(len(text) + text.count(old) * (len(new) - len(old)))
        return text.replace(old, new)
    compiled = compile_pattern(environment, old[1:-1])
    parts = []
    position = 0
    for match in _matches(environment, compiled, text):
        parts.append(text[position : match.start()])
        for part in _replacement(compiled, match, new):
            environment.budget.spend(1)
            environment.budget.make_string(len(part))
            parts.append(part)
        position = match.end()
    return "".join(parts) + text[position:]


def _replacement(compiled: Any, match: Any, template: str) -> Iterator[str]:
    """`$1x` names the group `1x`, and a group that does not exist is empty."""
    position = 0
    for reference in _GROUP_REFERENCE.finditer(template):
        yield template[position : reference.start()]
        position = reference.end()
        name = reference[2] or reference[3] or ""
        group = int(name) if re.fullmatch("0|[1-9][0-9]{0,7}", name) else compiled.groupindex.get(name)
        yield reference[1] or (group is not None and group <= compiled.groups and match[group]) or ""
    yield template[position:]
