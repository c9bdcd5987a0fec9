"""Compares a resource's arguments with its stored object, and with what the base configuration gave it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from tfknot.lang.conversion import from_json
from tfknot.lang.values import (
    Blocks,
    OpenObject,
    SetValue,
    Unknown,
    Unseen,
    UnseenCause,
    Value,
    causes_of,
    fingerprint,
    holds_unknown,
    holds_unseen,
    identical,
    is_known,
)
from tfknot.providers import facts
from tfknot.providers.arguments import Object, attribute_of, items_of
from tfknot.providers.doubts import Likelihood, likelihood_of_change
from tfknot.providers.equivalence import equivalent, is_empty, may_be_completed, may_be_normalised, may_be_rewritten
from tfknot.providers.tables import Edit, Field

Path = tuple[str, ...]
_MOST_CANDIDATES = 40
_FILLED_IN = re.compile(
    r"(\w+_)?(id|arn|urn|uid|uuid|etag|sha\d*|hash|fingerprint|ref|slug|url|uri|link|endpoint|status|state|at|on|time)"
)
# For what no table covers. Whatever rests on these is marked as in doubt.
_GUESSED_ATTRIBUTE = Field("dynamic", forces=None, equivalence=("unclear", "order"))
_GUESSED_BLOCK = Field(nesting="set", block=True, forces=None)


class Difference(NamedTuple):
    """One argument or block whose configured value is not, or may not be, the stored one."""

    path: Path
    forces: bool | None
    """None where no table says."""
    likelihood: Likelihood = Likelihood.CERTAIN
    unknown: bool = False
    """It may turn out to be no difference at all, once the apply has made the value known."""
    causes: frozenset[UnseenCause] = frozenset()


@dataclass(frozen=True, repr=False)
class ArgumentComparison:
    """Finds the differences between one instance's arguments and its stored object, as its provider would."""

    kind: str
    legacy: bool
    arguments: Object
    prior: Object
    has_base: bool
    from_base: bool = False
    """The old side is the base configuration, not the state."""

    def of_objects(
        self, fields: dict[str, Field], old: Object, new: Object, base: Object | None, path: Path = ()
    ) -> Iterator[Difference]:
        earlier = old if self.from_base else base
        names = {**(old if earlier is None else earlier), **new}
        for name in names:
            before, value, given = attribute_of(old, name), new.get(name), (earlier or {}).get(name)
            if value is before and not holds_unknown(value):
                continue
            if earlier is not None and identical(given, value) and not holds_unknown(value):
                continue
            if name not in fields and value is None and earlier is None:
                continue
            field = fields.get(name) or (_GUESSED_BLOCK if Blocks in (type(value), type(given)) else _GUESSED_ATTRIBUTE)
            if self._is_overlooked(name, field, before, value):
                continue
            overlooks = None if self.from_base else facts.OVERLOOKED.get((self.kind, *path, name))
            if overlooks and overlooks(facts.Edited(before, value, self.arguments, self.prior)):
                continue
            compare = self._of_blocks if _holds_objects(field) else self._of_attribute
            found = list(compare(field, before, value, (*path, name)))
            if found and base is not None and not (value is None and isinstance(old, OpenObject) and given is None):
                found = self._since_base(field, found, before, value, given, (*path, name))
            yield from found

    def _is_overlooked(self, name: str, field: Field, old: Value, value: Value) -> bool:
        if field.write_only or (name == "timeouts" and self.legacy):
            return True
        # SDKv2 takes a wholly unknown list or set for one that is left out. A rule of the provider's own may not.
        if self.legacy and field.computed and isinstance(value, Unknown) and isinstance(old, tuple):
            return not field.unsettles
        is_left_out = value is None or (self.legacy and value == "" and field.computed)
        has_default = field.default is not None and field.settable
        is_kept = field.when_absent == "kept" or (field.when_absent == "unclear" and not self.has_base)
        keeps = is_kept or (field.computed and not has_default)
        return is_left_out and keeps

    def _since_base(
        self, field: Field, found: list[Difference], old: Value, new: Value, base: Value, path: Path
    ) -> list[Difference]:
        """Of the differences from the state, those that the change brings. The others are the provider's rewriting."""
        comparison = replace(self, from_base=True)
        if not _holds_objects(field):
            return found if any(comparison._of_attribute(field, base, new, path)) else []
        brought = list(comparison._of_blocks(field, base, new, path))
        paths = {difference.path for difference in brought}
        return [difference for difference in found if difference.path in paths] or (found if base is None else brought)

    def _of_attribute(self, field: Field, old: Value, new: Value, path: Path) -> Iterator[Difference]:
        is_removed = new is None
        if field.default is not None:
            default = from_json(field.default, field.type)
            # A default that does not apply to this kind of object is stored as an empty string.
            is_unset = old is None or (old == "" and is_removed and self.legacy and not self.from_base)
            old, new = default if is_unset else old, default if is_removed else new
        if not (is_known(old) and is_known(new)):
            yield from self._of_hidden(field, old, new, path)
        elif not self._same(field, old, new, path):
            forces = self._forces(field, _edit(old, new, is_removed), old, new, path)
            likelihood = self._likelihood(field, old, new, path)
            causes = {UnseenCause.of_attribute(self.kind, *path)} if likelihood < Likelihood.CERTAIN else ()
            yield Difference(path, forces, likelihood, causes=frozenset(causes))

    def _of_hidden(self, field: Field, old: Value, new: Value, path: Path) -> Iterator[Difference]:
        surely = surely_differs(old, new)
        if holds_unknown(new):
            # A collection that only holds an unknown is an ordinary change to the provider.
            pending: Edit = "unknown" if isinstance(new, Unknown) else "change" if old else "add"
            yield Difference(path, self._forces(field, pending, old, new, path), unknown=not surely)
        elif not identical(old, new):
            # With no table, the provider may not store the argument at all.
            surely &= self.has_base or old is not None or field is not _GUESSED_ATTRIBUTE
            likelihood = Likelihood.CERTAIN if surely else likelihood_of_change(new, self.has_base)
            causes = frozenset() if surely else causes_of((old, new))
            edit: Edit = "add" if old is None else "remove" if new is None else "change"
            yield Difference(path, self._forces(field, edit, old, new, path), likelihood, causes=causes)

    def _same(self, field: Field, old: Value, new: Value, path: Path) -> bool:
        if "exact" not in field.equivalence and is_empty(old) and is_empty(new):
            is_scalar = isinstance(new, (int, Decimal)) or isinstance(old, (int, Decimal))
            if self.legacy or not (self.has_base or is_scalar):
                return True
        return equivalent(old, new, facts.EQUIVALENCE.get((self.kind, *path), field.equivalence))

    def _likelihood(self, field: Field, old: Value, new: Value, path: Path) -> Likelihood:
        if field is _GUESSED_ATTRIBUTE and new is None:
            return Likelihood.LIKELY
        if field is _GUESSED_ATTRIBUTE and not self.has_base and may_be_completed(old, new):
            return Likelihood.UNLIKELY
        if not self.has_base and self.legacy and may_be_rewritten(old, new):
            return Likelihood.UNLIKELY
        overlooked = facts.EQUIVALENCE.get((self.kind, *path), field.equivalence)
        # Of some JSON a provider is known to overlook the layout, and it may overlook the order of lists too.
        may_normalise = {"json", "unclear"} & {*overlooked} if self.has_base else "policy" not in overlooked
        if self.legacy and may_normalise and may_be_normalised(old, new, only_order=self.has_base):
            return Likelihood.LIKELY
        if self.has_base or "unclear" not in overlooked:
            return Likelihood.CERTAIN
        # The provider may rewrite the value, or not store it.
        return Likelihood.UNLIKELY if old is None and field is _GUESSED_ATTRIBUTE else Likelihood.LIKELY

    def _forces(self, field: Field, edit: Edit, old: Value, new: Value, path: Path) -> bool | None:
        if rule := facts.forcing_rule(self.kind, path):
            return rule(facts.Edited(old, new, self.arguments, self.prior))
        if field.forcing_steps and edit not in (field.forces or ()):
            return None if holds_unseen((old, new)) else (old, new) in field.forcing_steps
        return None if field.forces is None else edit in field.forces

    def _of_blocks(self, field: Field, old: Value, new: Value, path: Path) -> Iterator[Difference]:
        if field.default is not None:
            old, new = (from_json(field.default, field.type) if value is None else value for value in (old, new))
        empty: Value = {} if field.nesting == "map" else ()
        if field.nested_type and self.has_base and (old, new) in ((None, empty), (empty, None)):
            # Unlike blocks, an attribute can be null or empty, and a provider tells the two apart.
            yield Difference(path, self._forces(field, "add" if old is None else "remove", old, new, path))
        elif field.nesting != "map":
            yield from self._of_list(field, old, new, path)
        elif isinstance(old, dict | None) and isinstance(new, dict | None) and not isinstance(new, OpenObject):
            # The objects of a map are paired by their keys.
            before, after = old or {}, new or {}
            for key in {**before, **after}:
                yield from self._of_list(field, before.get(key), after.get(key), path)
        else:
            yield from self._of_hidden(field, old, new, path)

    def _of_list(self, field: Field, old: Value, new: Value, path: Path) -> Iterator[Difference]:
        olds, news = items_of(old), items_of(new)
        if not all(isinstance(item, dict) for item in (*olds, *news)):
            found = self._of_hidden(field, old, new, path)
            yield from (difference._replace(forces=difference.forces or _forces_inside(field)) for difference in found)
            return
        before, after = ([item for item in items if isinstance(item, dict)] for items in (olds, news))
        if field.when_absent == "implied" and len(before) + len(after) == 1:
            before, after = before or [{}], after or [{}]
        if field.nesting == "set":
            before, after = self._unmatched(field, before, after, path)
        for old_block, new_block in zip(before, after, strict=False):
            yield from self._of_block(field, old_block, new_block, path)
        for block in after[len(before) :]:
            yield self._of_count(field, "add", block, path)
        for block in before[len(after) :]:
            # A provider that reads back a block of defaults which nobody wrote does not mind its absence.
            if self.has_base or after or not self.legacy or any(self._of_block(field, block, {}, path)):
                yield self._of_count(field, "remove", block, path)

    def _of_block(self, field: Field, old: Object, new: Object, path: Path) -> Iterator[Difference]:
        found = self.of_objects(field.fields, old, new, None, path)
        if field.fields or field is _GUESSED_BLOCK:
            return found
        # Below the depth of the table, a block behaves as the last one that was measured.
        return (difference._replace(forces=_forces_inside(field)) for difference in found)

    def _of_count(self, field: Field, edit: Edit, block: Object, path: Path) -> Difference:
        forces = self._forces(field, edit, None, None, path)
        inside = self._of_block(field, *(({}, block) if edit == "add" else (block, {})), path)
        return Difference(path, forces or (self.legacy and any(difference.forces for difference in inside)) or forces)

    def _unmatched(
        self, field: Field, before: list[Object], after: list[Object], path: Path
    ) -> tuple[list[Object], list[Object]]:
        """The blocks of a set that have no equal on the other side, with the closest pairs first."""
        alike: dict[bytes, list[Object]] = {}
        names = _telling_names(after)
        for block in {fingerprint(block): block for block in before}.values():
            alike.setdefault(_signature(block, names), []).append(block)
        left = []
        for block in {id(b) if holds_unknown(b) else fingerprint(b): b for b in after}.values():
            candidates = alike.get(_signature(block, names), [])
            equals = (old for old in candidates[:_MOST_CANDIDATES] if not any(self._of_block(field, old, block, path)))
            if (equal := next(equals, None)) is None:
                left.append(block)
            else:
                candidates.remove(equal)
        rest = [block for blocks in alike.values() for block in blocks]
        paired = []
        for block in left[: len(rest)]:
            found = (self._of_block(field, old, block, path) for old in rest[:_MOST_CANDIDATES])
            distances = [sum(difference.likelihood for difference in each) for each in found]
            paired.append(rest.pop(distances.index(min(distances))))
        return paired + rest, left


def perhaps_removed(prior: Object, arguments: Object) -> Iterator[Difference]:
    """With neither a table nor a base, nothing tells an argument that was removed from what the provider filled in."""
    for name, stored in prior.items():
        if name not in arguments and stored and is_known(stored) and not _FILLED_IN.fullmatch(name):
            yield Difference((name,), None, Likelihood.UNLIKELY)


def _holds_objects(field: Field) -> bool:
    return bool(field.nesting) and (field.nesting != "map" or field.nested_type)


def _telling_names(blocks: list[Object]) -> list[str]:
    """The arguments that every block sets to a known scalar. They find a block's equal without trying all."""
    first = blocks[0] if blocks else {}
    return [name for name in first if all(isinstance(block.get(name), (str, int)) for block in blocks)]


def _signature(block: Object, names: list[str]) -> bytes:
    return fingerprint(tuple(block.get(name) or None for name in names))


def _forces_inside(field: Field) -> bool | None:
    return None if field.forces is None else "unknown" in field.forces


def _edit(old: Value, new: Value, is_removed: bool) -> Edit:
    if old is None or old in ("", (), {}):
        return "add"
    if is_removed or new in ("", (), {}):
        return "remove"
    is_numeric = isinstance(old, (int, Decimal)) and isinstance(new, (int, Decimal))
    return "decrease" if is_numeric and new < old else "change"  # type: ignore[operator]


def surely_differs(old: Value, new: Value) -> bool:
    """Whether the two differ whatever their unknown and unseen parts turn out to be."""
    if isinstance(old, (Unknown, Unseen)) or isinstance(new, (Unknown, Unseen)):
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        return any(surely_differs(attribute_of(old, name), attribute_of(new, name)) for name in {*old, *new})
    if isinstance(old, tuple) and isinstance(new, tuple):
        if isinstance(old, SetValue) or isinstance(new, SetValue):
            known = set(map(fingerprint, old))
            is_added = is_known(old) and any(is_known(item) and fingerprint(item) not in known for item in new)
            return is_added or (len(old) > len(new) and is_known(old)) or (len(old) < len(new) and holds_unknown(new))
        return len(old) != len(new) or any(map(surely_differs, old, new))
    return bool(old or new) and not equivalent(old, new, ())
