"""Finds out how one resource type plans, by editing made-up objects and looking at the provider's answers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, permutations
from typing import Any

from msgspec.msgpack import Ext
from msgspec.structs import replace

from tfknot.providers.tables import EDITS, Edit, Field, Schema
from tfknot_connectors.learning.offline import MARK
from tfknot_connectors.learning.plugin import UNKNOWN, Names, Plugin, Reply
from tfknot_connectors.learning.samples import (
    EQUIVALENTS,
    PROVIDER_EQUIVALENTS,
    Pair,
    Samples,
    Values,
    at,
    proposed,
    walk,
)

MOST_CRASHES = 2
MOST_REFUSALS = 250
MOST_CHOICES = 8


class Probes:
    """Measures one resource type, and writes what it finds into the fields of its declared schema."""

    def __init__(self, plugin: Plugin, kind: str, declared: Schema) -> None:
        self.plugin, self.kind, self.declared, self.fields = plugin, kind, declared, declared.fields
        self.samples = Samples(kind, self.fields, plugin.settings)
        self.paths = dict(walk(self.fields))
        self.leaves = [path for path, field in self.paths.items() if not field.nesting]
        self.forces: dict[Names, dict[Edit, bool]] = defaultdict(dict)
        self.unsettled: dict[str, set[str]] = {}
        self.noise: set[str] = set()
        self.overlooked: set[Names] = set()
        self.created: set[Names] = set()
        """The blocks whose defaults are known, since the provider planned a new one."""
        self.always_stored = {path: first for path, (first, _) in self.samples.known.items()}
        self.always_configured = dict(self.always_stored)
        """What every probe needs for the provider to accept it."""
        self.legacy: bool | None = None
        self.crashes = self.refusals = 0
        self.earlier_hangs = plugin.hangs

    def measure(self, thorough: bool) -> Schema:
        """A type with a huge schema takes a second for each plan, so it gets only the probes that matter most."""
        if thorough:
            everything = {path: self.samples.value(path, self.paths[path]) for path in self.leaves}
            self.samples.learn(self.plugin.validate(self.kind, self.samples.object(self.fields, (), everything, False)))
        steady = self._find_footing()
        for paths in self._by_depth(self.paths):
            self._defaults(paths)
        if not steady:
            self.refusals = MOST_REFUSALS - 10
        elif self.legacy and (answer := self._plan(lambda: ({}, {}))).value:
            self.noise = self._unknown_in(answer)
        if thorough:
            self._edit("change", [path for path in self.leaves if path != ("region",)])
            self._edit("change", [path for path in self.leaves if path == ("region",)])
            self._unsettling()
            self._edit("decrease", [path for path in self.leaves if self.paths[path].spelling in ("number", "bool")])
            self._equivalences()
        for paths in self._by_depth(self.paths):
            self._edit("unknown", paths)
            optional = [path for path in paths if not self.paths[path].required]
            self._edit("remove", optional)
            self._edit("add", optional if thorough else [])
        self._forcing_steps()
        self._implied_defaults()
        return self.result()

    def _find_footing(self) -> bool:
        """Whether an object was found that the provider is willing to plan."""
        if (answer := self._plan(lambda: ({}, {}))).errors and not answer.crashed:
            self.samples.use_choices()
        for _ in range(4):
            if answer.value or self.crashes >= MOST_CRASHES:
                break
            answer = self._plan(lambda: ({}, {}))
            named = {(word,) for _, text in answer.errors for word in re.findall(r"\w+", text)} & set(self.leaves)
            missing = {path for path in named - self.always_stored.keys() if self.paths[path].spelling != "bool"}
            if answer.value or answer.crashed or not missing:
                break
            for path in missing:
                value = self.samples.value(path, self.paths[path])
                self.always_stored[path] = self.always_configured[path] = value
        fallbacks: tuple[tuple[Values, Values], ...] = (
            # Some types ask the cloud about any object that has an id, and some parse what they computed.
            ({("id",): ""}, {}),
            ({(name,): None for name, field in self.fields.items() if not field.settable}, {}),
            ({}, {path: UNKNOWN for path in self.leaves if len(path) == 1 and self.paths[path].required}),
        )
        for stored, configured in fallbacks:
            if answer.value or self.crashes >= MOST_CRASHES:
                break
            self.always_stored |= stored
            self.always_configured |= configured
            answer = self._plan(lambda: ({}, {}))
        return bool(answer.value)

    @staticmethod
    def _by_depth(paths: Iterable[Names]) -> list[list[Names]]:
        return [list(level) for _, level in groupby(sorted(paths, key=len), key=len)]

    def _plan(self, values: Callable[[], tuple[Values | None, Values]]) -> Reply:
        """`values` gives what differs from the plainest object, in the state (None to create) and the configuration."""
        while True:
            old, new = values()
            configuration = self.samples.object(self.fields, (), self.always_configured | new, stored=False)
            prior = None if old is None else self.samples.object(self.fields, (), self.always_stored | old, stored=True)
            wanted = configuration if prior is None else proposed(self.fields, prior, configuration)
            answer = self.plugin.plan(self.kind, prior, wanted, configuration)
            # Waiting for a second hang would take as long again.
            self.crashes += MOST_CRASHES if self.plugin.hangs > self.earlier_hangs else answer.crashed
            if answer.value:
                self.legacy = answer.legacy
                return answer
            self.refusals += 1
            if answer.crashed or not self.samples.mend(answer.errors):
                return answer

    def _answers(
        self,
        paths: list[Names],
        pair: Callable[[Names], Pair],
        is_clear: Callable[[Names, Reply], bool] | None = None,
    ) -> Iterator[tuple[Names, Reply]]:
        """Each path with the answer to a probe that covered it. A probe that fails or is unclear is split."""
        if not paths or self.crashes >= MOST_CRASHES or self.refusals >= MOST_REFUSALS:
            return

        def values() -> tuple[Values, Values]:
            pairs = {path: pair(path) for path in paths}
            return {path: old for path, (old, _) in pairs.items()}, {path: new for path, (_, new) in pairs.items()}

        answer = self._plan(values)
        if answer.value:
            unclear = [path for path in paths if is_clear and len(paths) > 1 and not is_clear(path, answer)]
            yield from ((path, answer) for path in paths if path not in unclear)
            for path in unclear:
                yield from self._answers([path], pair)
        elif len(paths) > 1 and not answer.crashed:
            yield from self._answers(paths[: len(paths) // 2], pair, is_clear)
            yield from self._answers(paths[len(paths) // 2 :], pair, is_clear)

    def _defaults(self, paths: list[Names]) -> None:
        """Create an object whose blocks at one depth are as empty as they can be."""
        parents = list(dict.fromkeys(path[:-1] for path in paths))
        if self.crashes >= MOST_CRASHES:
            return
        answer = self._plan(lambda: (None, {(*parent, ""): None for parent in parents}))
        if not answer.value:
            if len(parents) > 1 and not answer.crashed:
                for parent in parents:
                    self._defaults([path for path in paths if path[:-1] == parent])
            return
        self.created.update(parents)
        for parent in parents:
            for name, field in (self.paths[parent].fields if parent else self.fields).items():
                is_set = field.required or (*parent, name) in self.always_configured
                if not is_set and name != "tags_all":
                    self._note_default(name, field, at(answer.value, self.fields, (*parent, name)))

    def _note_default(self, name: str, field: Field, value: Any) -> None:
        settings = {
            value: name for name, value in self.plugin.settings.items() if name in ("region", "project", "zone")
        }
        if isinstance(value, Ext):
            field.computed = True
        elif isinstance(value, str) and value in settings:
            field.inherits = settings[value]
        elif MARK in repr(value) or "Ext" in repr(value) or (not field.settable and value is not None):
            field.derived = not field.block
        elif (field.nested_type or not field.nesting) and not (self.legacy and value in ("", [], {})):
            field.default = value

    def _pair(self, edit: Edit, path: Names) -> Pair:
        field = self.paths[path]
        first, second = (self.samples.value(path, field, which) for which in (0, 1))
        is_text = field.spelling == "string" and path not in self.samples.known
        telling = first if second is None or second == field.default or is_text else second
        return {
            "change": (first, second),
            "decrease": (second, first),
            "unknown": (telling, UNKNOWN),
            "add": (field.default, second if field.inherits else telling),
            "remove": (second if field.inherits else telling, None),
        }[edit]

    def _edit(self, edit: Edit, paths: list[Names]) -> None:
        def is_clear(path: Names, answer: Reply) -> bool:
            # A set is named without its elements, and one argument can make another one forcing.
            by_parent = any(path[:length] in answer.forcing for length in range(1, len(path)))
            forced = self._is_forced(path, answer)
            field = self.paths[path]
            if edit == "change" and self._is_overlooked(path, answer):
                return False
            if edit == "change":
                return not by_parent and (not forced or field.required or len(path) > 1 or len(paths) < 6)
            expected = self.forces[path].get("change", self.forces[path].get("unknown", forced))
            if edit == "remove" and field.computed and not forced:
                return True
            if edit == "remove" and at(answer.value, self.fields, path) == self._pair(edit, path)[0]:
                return False
            return forced == expected and (not by_parent or bool(self.forces[path]))

        for path, answer in self._answers(paths, lambda path: self._pair(edit, path), is_clear):
            old, new = self._pair(edit, path)
            if old == new or (edit in ("change", "decrease") and None in (old, new)):
                continue
            field, planned = self.paths[path], at(answer.value, self.fields, path)
            self.forces[path][edit] = self._is_forced(path, answer)
            if edit == "change" and self._is_overlooked(path, answer):
                self.overlooked.add(path)
            if edit == "change" and self.legacy and isinstance(planned, str) and planned != new:
                field.equivalence += ("unclear",)
            elif edit == "remove" and field.nested_type:
                continue
            elif edit == "remove" and field.nesting and planned and not isinstance(planned, Ext):
                field.when_absent = "kept" if field.computed else "implied"
            elif edit == "remove" and path in self.always_configured and planned not in (old, None, "", 0, UNKNOWN):
                field.default = None if field.nesting or isinstance(planned, Ext) else planned
            elif edit == "remove" and planned == old and (field.default is not None or not field.computed):
                alone = self._answers([path], lambda path: self._pair("change", path))
                field.when_absent = "unclear" if any(self._is_overlooked(*found) for found in alone) else "kept"

    def _is_overlooked(self, path: Names, answer: Reply) -> bool:
        """Whether the provider took a change for none, as it may with two values that both mean nothing to it."""
        old, new = self._pair("change", path)
        is_change = new is not None and old != new
        return bool(self.legacy) and is_change and at(answer.value, self.fields, path) in (old, UNKNOWN)

    def _is_forced(self, path: Names, answer: Reply) -> bool:
        if path == ("labels",) and ("effective_labels",) in answer.forcing:
            return True
        return any(path[:length] in answer.forcing for length in range(1, len(path) + 1))

    def _forcing_steps(self) -> None:
        """Among the values that an argument allows, some steps can replace the object: a lower tier, say."""
        choices = {
            path: values[:MOST_CHOICES]
            for path, values in self.samples.choices.items()
            if self.forces[path].get("change") is False and not self.forces[path].get("unknown")
        }
        suspects: set[Names] = set()
        for index in range(max(map(len, choices.values()), default=0)):
            paths = [path for path, values in choices.items() if index < len(values)]
            for old, new in ((index - 1, index), (index, index - 1)):
                steps = {path: (choices[path][old], choices[path][new]) for path in paths}
                answers = self._answers(paths, steps.__getitem__)
                suspects |= {path for path, answer in answers if self._is_forced(path, answer)}
        for path in suspects:
            forcing = tuple(
                step
                for step in permutations(choices[path], 2)
                if any(self._is_forced(*found) for found in self._answers([path], {path: step}.__getitem__))
            )
            if forcing and len(self.samples.choices[path]) > MOST_CHOICES:
                self.forces[path].clear()
            else:
                self.paths[path].forcing_steps = forcing

    def _implied_defaults(self) -> None:
        """The cloud reads its own default back, and the provider does not mind that one value being left out."""
        choices = {
            path: values[:MOST_CHOICES]
            for path, values in self.samples.choices.items()
            if self.legacy and not ((field := self.paths[path]).required or field.computed or field.default)
        }
        kept = defaultdict(list)
        for index in range(max(map(len, choices.values()), default=0)):
            removals = {path: (values[index], None) for path, values in choices.items() if index < len(values)}
            for path, answer in self._answers(list(removals), removals.__getitem__):
                if at(answer.value, self.fields, path) == removals[path][0]:
                    kept[path].append(removals[path][0])
        for path, values in kept.items():
            if len(values) == 1:
                self.paths[path].default, self.paths[path].when_absent = values[0], ""

    def _unsettling(self) -> None:
        """What turns unknown on an update. Few types have any, so all arguments are first changed at once."""

        def probe(paths: list[Names]) -> set[str]:
            answers = self._answers(paths, lambda path: self._pair("change", path))
            return set[str]().union(*(self._unknown_in(answer) for _, answer in answers)) - self.noise

        updated = [path for path in self.leaves if self.forces[path].get("change") is False]
        if probe([path for path in updated if not self.paths[path].computed]) or not self.legacy:
            self.unsettled = {name: probe(list(paths)) for name, paths in groupby(updated, key=lambda path: path[0])}

    def _unknown_in(self, answer: Reply) -> set[str]:
        names = {name for name, value in answer.value.items() if isinstance(value, Ext)}
        return names - {"tags_all"} - {path[0] for path in self.always_configured}

    def _equivalences(self) -> None:
        """Only SDKv2 overlooks differences while it plans."""
        strings = [path for path in self.leaves if self.legacy and self.paths[path].spelling == "string"]
        strings = [path for path in strings if not self.paths[path].inherits]
        for name, (old, new) in (EQUIVALENTS | PROVIDER_EQUIVALENTS.get(self.kind.split("_")[0], {})).items():
            tried = [path for path in strings if "policy" not in name or "json" in self.paths[path].equivalence]
            for path, answer in self._answers(tried, dict.fromkeys(tried, (old, new)).__getitem__):
                if at(answer.value, self.fields, path) == old:
                    self.paths[path].equivalence += (name,)
        lists = [path for path in self.leaves if self.legacy and self.paths[path].spelling == ["list", "string"]]
        for path, answer in self._answers(lists, lambda _: (["a", "b"], ["b", "a"])):
            if at(answer.value, self.fields, path) == ["a", "b"]:
                self.paths[path].equivalence += ("order",)

    def result(self) -> Schema:
        for path, field in self.paths.items():
            found = self.forces[path]
            if path in self.overlooked:
                found = {edit: forced for edit, forced in found.items() if forced or edit == "unknown"}
            usual = found.get("change", found.get("unknown", found.get("remove")))
            field.forces = None if usual is None else tuple(edit for edit in EDITS if found.get(edit, usual))
            is_unclear = path in self.overlooked and field.spelling == "string"
            field.equivalence = ("unclear",) if is_unclear else _plainest(field.equivalence)
            # It may have a default that no probe saw, which the state would then hold.
            if path[:-1] not in self.created and not (field.required or field.computed or field.when_absent):
                field.when_absent = "unclear"
        # An attribute is not unknown in the probe that sets it.
        seen = set[str]().union(*self.unsettled.values())
        common = {
            name for name in seen if all(name in found or name == edited for edited, found in self.unsettled.items())
        }
        for name, unsettled in self.unsettled.items():
            self.fields[name].unsettles = tuple(sorted(unsettled - common))
        return replace(self.declared, legacy=self.legacy is not False, unsettles=tuple(sorted(common)))


def _plainest(found: tuple[str, ...]) -> tuple[str, ...]:
    """A provider that finds every pair equal has a rule that these probes do not reveal."""
    kinds = {"case" if name == "upper" else name for name in found}
    if "another policy" in kinds:
        return ("unclear",)
    if {"case", "dot", "space", "sha1"} <= kinds:
        return ("policy",) if "policy" in kinds and "unclear" not in kinds else ("unclear",)
    for strongest in ("policy", "json", "sha1"):
        if strongest in kinds:
            return (strongest,)
    return tuple(sorted(kinds))
