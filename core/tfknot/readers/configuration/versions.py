"""Version constraints, read as the engines read those of modules. Providers' constraints follow other rules."""

import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

Numbers = tuple[int, ...]

_VERSION = r"v?(?P<numbers>[0-9]{1,18}(?:\.[0-9]{1,18})*)(?:-(?P<label>[0-9A-Za-z.~-]+))?(?P<build>\+[0-9A-Za-z.~-]+)?"
_CONDITION = re.compile(rf"(?P<comparison>=|!=|>=|<=|>|<|~>)?\s*{_VERSION}")
_EXACT = re.compile(rf"=?{_VERSION}")
_MOST_BOUNDS = 200
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class _Version(NamedTuple):
    written: Numbers
    label: str
    """That of a pre-release, such as `rc1`."""

    @property
    def numbers(self) -> Numbers:
        """`1.2`, `1.2.0` and `1.2.0.0` have the same."""
        numbers = (*self.written, 0, 0)
        while len(numbers) > 3 and not numbers[-1]:
            numbers = numbers[:-1]
        return numbers

    @property
    def rank(self) -> tuple[Numbers, bool, list[tuple[bool, int, str]]]:
        """A pre-release comes before its release. In its label a number comes before a word."""
        parts = [(False, len(part), part) if part.isdigit() else (True, 0, part) for part in self.label.split(".")]
        return self.numbers, not self.label, parts


def version_numbers(version: str) -> Numbers | None:
    """Major, minor and patch, for ordering."""
    parsed = _parse(version)
    return parsed.numbers if parsed else None


def satisfies(version: str, constraint: str) -> bool:
    """Whether `init` keeps this version once it is installed. What cannot be read satisfies nothing."""
    parsed = _parse(version)
    conditions = [_CONDITION.fullmatch(part.strip()) for part in constraint.split(",")] if constraint else []
    return parsed is not None and all(
        condition and _holds(parsed, condition["comparison"] or "=", _version_in(condition)) for condition in conditions
    )


def is_constraint(text: str) -> bool:
    return all(_CONDITION.fullmatch(part.strip()) for part in text.split(","))


def can_be_met(constraints: Iterable[str]) -> bool:
    """Whether some version satisfies them all. If one does, so does a bound or the release that follows it."""
    joined = ",".join(dict.fromkeys(part.strip() for text in constraints for part in text.split(",")))
    bounds = [_version_in(match) for match in re.finditer(_VERSION, joined)]
    if len(bounds) > _MOST_BOUNDS or any(bound.label for bound in bounds):
        return True
    numbers = {(0, 0, 0), *((*bound.numbers[:2], bound.numbers[2] + step) for bound in bounds for step in (0, 1))}
    return any(satisfies(".".join(map(str, each)), joined) for each in sorted(numbers, reverse=True))


def newest_fitting(versions: Iterable[str], constraint: str) -> str | None:
    """The one that a fresh `init` installs. That is a pre-release only if the constraint is nothing but its name."""
    exact = _EXACT.fullmatch(constraint.strip())
    ranks = {}
    for version in versions:
        parsed = _parse(version)
        is_named = parsed and exact and version.endswith(exact["build"] or parsed.label)
        if parsed and (is_named or not parsed.label) and satisfies(version, constraint):
            ranks[version] = parsed.rank
    return max(ranks, key=ranks.__getitem__, default=None)


def _parse(version: str) -> _Version | None:
    match = re.fullmatch(_VERSION, version.strip())
    return _version_in(match) if match else None


def _version_in(match: re.Match[str]) -> _Version:
    return _Version(tuple(map(int, match["numbers"].split("."))), match["label"] or "")


def _holds(version: _Version, comparison: str, bound: _Version) -> bool:
    if comparison in ("=", "!="):
        return (version.rank == bound.rank) == (comparison == "=")
    # A pre-release is only compared with other pre-releases of the same release.
    if version.label and not (bound.label and version.numbers == bound.numbers):
        return False
    if comparison != "~>":
        return bool(_ORDERINGS[comparison](version.rank, bound.rank))
    if (bound.label and not version.label) or len(bound.written) > max(len(version.written), 3):
        return False
    # Only the last number that is written may rise, so `~> 1` allows 3.1.0.
    fixed = bound.written[:-1]
    return version.rank >= bound.rank and version.numbers[: len(fixed)] == fixed
