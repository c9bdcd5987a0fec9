"""Checks version constraints: against each other, against the lock file, and against the engine."""

import re
from contextlib import suppress

from tfknot.engine import NEWEST_MODELLED, Engine
from tfknot.errors import InputError
from tfknot.planning.validation.diagnostics import Refusals, invalid, refusal
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.requirements import Constraint, engine_constraints
from tfknot.readers.configuration.versions import can_be_met, is_constraint, satisfies
from tfknot.readers.lock_file import LockedProvider
from tfknot.text import to_text

_RELEASE = re.compile(r"v?([0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4})")


def pinned_engine(loaded: LoadedConfiguration, engine: Engine) -> Engine | None:
    """The release that a version manager picks in the root module."""
    with suppress(InputError, OSError):
        text = loaded.tree and loaded.tree.read(f".{engine.name}-version")
        if release := _RELEASE.fullmatch(to_text(text or b"").strip()):
            return Engine(engine.name, release[1])
    return None


def wrong_engine(loaded: LoadedConfiguration, engine: Engine, *, is_certain: bool) -> Refusals:
    """A state only tells which release ran last, so a constraint that excludes that one is usually an upgrade."""
    constraints = engine_constraints(loaded, engine, is_certain=is_certain)
    yield from _unreadable(constraints)
    constraints = [item for item in constraints if is_constraint(item.text)]
    if is_certain and engine.version:
        # A version without its patch number stands for any release of that series.
        release = engine.version if engine.version.count(".") > 1 else f"~> {engine.version}.0"
        for item in constraints:
            if not can_be_met([release, item.text]):
                yield refusal("engine-version", item.at, constraint=item.text, version=engine.version)
        return
    released = f"< {NEWEST_MODELLED[engine.name][0] + 1}.0.0"
    for item in constraints:
        if not can_be_met([released, item.text]):
            yield refusal("no-engine-release", item.at, constraint=item.text)
            return
    yield from _conflict(str(Engine(engine.name)), constraints)


def wrong_provider(
    source: str, constraints: list[Constraint], locked: LockedProvider | None, *, is_upgraded: bool
) -> Refusals:
    yield from _unreadable(constraints)
    constraints = [item for item in constraints if is_constraint(item.text)]
    if conflict := list(_conflict(source, constraints)):
        yield from conflict
    elif locked and _RELEASE.fullmatch(locked.version):
        excluding = [item for item in constraints if not satisfies(locked.version, item.text)]
        code = "upgrade-forbidden" if is_upgraded else "lock-file-mismatch"
        # One `init -upgrade` mends a lock file, but each constraint that forbids an upgrade needs an edit.
        for item in excluding if is_upgraded else excluding[:1]:
            yield refusal(code, item.at, name=source, constraint=item.text, version=locked.version)


def _unreadable(constraints: list[Constraint]) -> Refusals:
    expected = 'a literal version constraint, such as "~> 1.2"'
    return (invalid(item.at, "the version", expected) for item in constraints if not is_constraint(item.text))


def _conflict(name: str, constraints: list[Constraint]) -> Refusals:
    distinct = list({item.text: item for item in constraints}.values())
    if can_be_met([item.text for item in distinct]):
        return
    count = next(count for count in range(len(distinct)) if not can_be_met(each.text for each in distinct[: count + 1]))
    item, earlier = distinct[count], distinct[:count]
    hint = " and the other constraints" if earlier else ""
    if other := next((other for other in earlier if not can_be_met([other.text, item.text])), None):
        hint = f' and "{other.text}" at {other.at.file}:{other.at.line}'
    yield refusal("conflicting-constraints", item.at, name=name, constraint=item.text, hint=hint)
