"""Version constraints, as modules and providers are pinned with."""

import operator
import re
from collections.abc import Callable

Numbers = tuple[int, ...]

_VERSION = re.compile(r"v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})(-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?")
_CONDITION = re.compile(rf"\s*(=|!=|>=|<=|>|<|~>)?\s*{_VERSION.pattern}\s*")
_COMPARISONS: dict[str, Callable[[Numbers, Numbers], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def version_numbers(version: str) -> Numbers | None:
    """Major, minor and patch, for ordering."""
    match = _VERSION.fullmatch(version.strip())
    return _padded(match[1]) if match else None


def satisfies(version: str, constraint: str) -> bool:
    """A pre-release only satisfies a constraint that names it. What cannot be read satisfies nothing."""
    match = _VERSION.fullmatch(version.strip())
    conditions = [_CONDITION.fullmatch(part) for part in constraint.split(",") if part.strip()]
    if not match or not all(conditions):
        return False
    named = [found for found in conditions if found]
    if match[2] and not any(found[3] == match[2] for found in named):
        return False
    return all(_holds(_padded(match[1]), found[1] or "=", found[2]) for found in named)


def _holds(version: Numbers, comparison: str, bound: str) -> bool:
    if comparison != "~>":
        return _COMPARISONS[comparison](version, _padded(bound))
    # Only the last number that is written may rise.
    fixed = max(bound.count("."), 1)
    return version >= _padded(bound) and version[:fixed] == _padded(bound)[:fixed]


def _padded(text: str) -> Numbers:
    return (*map(int, text.split(".")), 0, 0)[:3]
