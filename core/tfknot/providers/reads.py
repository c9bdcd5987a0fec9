"""The results of data sources: worked out here, taken from the state, or unseen."""

import re
from dataclasses import dataclass, replace

from tfknot.lang.values import Unknown, Unseen, UnseenCause, Value, derived, is_known, unseen
from tfknot.providers.arguments import Object, items_of
from tfknot.providers.differences import ArgumentComparison
from tfknot.providers.inheritance import ProviderDefaults
from tfknot.providers.local_reads import LOCAL_READS, with_other_defaults
from tfknot.providers.objects import filled, opened
from tfknot.providers.tables import Schema

_FILTER = re.compile(r"filters?|state|status|tags|owners|exclude_\w+|\w+_regex")


@dataclass(frozen=True, repr=False)
class DataSourceRequest:
    """One data source with its evaluated arguments, from which its result is worked out or taken from the state."""

    kind: str
    schema: Schema | None
    arguments: Object
    provider: ProviderDefaults

    def result(self, stored: Object | None, detail: str = "") -> Object:
        """`detail` follows the type's name where a doubt speaks of this result."""
        stored = stored and self._with_own_defaults(stored)
        work_out = LOCAL_READS.get(self.kind)
        found = work_out(self.arguments, self.provider) if work_out and is_known(self.arguments) else None
        agrees = stored is not None and all(stored.get(name) in (value, None) for name, value in (found or {}).items())
        if stored is not None and agrees and self.is_answered_by(stored):
            return stored | (found or {})
        inputs = (self.arguments, self.provider.setting("region"))
        is_hidden_by_arguments = work_out and not is_known(self.arguments)
        cause = UnseenCause("read", self.kind + detail)
        if stored and self._only_gains_filters(stored):
            cause = UnseenCause("read", f"{self.kind} with its new filter", "unchanged")
        hidden = derived(self.kind, *inputs) if is_hidden_by_arguments else unseen(cause, *inputs)
        if self.schema is None:
            return opened(self.arguments, hidden)
        return {name: _hide(value, name, hidden) for name, value in self.deferred().items()} | (found or {})

    def _only_gains_filters(self, stored: Object) -> bool:
        gained = {name for name in self.arguments if _FILTER.fullmatch(name) and not stored.get(name)}
        earlier = {name: value for name, value in self.arguments.items() if name not in gained}
        if isinstance(filters := earlier.get("filter"), tuple):
            names = [_name_of(item) for item in items_of(stored.get("filter"))]
            earlier["filter"] = tuple(item for item in filters if _name_of(item) in names)
        return earlier != self.arguments and replace(self, arguments=earlier).is_answered_by(stored)

    def _with_own_defaults(self, stored: Object) -> Object:
        is_remote_state = self.kind == "terraform_remote_state"
        return with_other_defaults(stored, self.arguments.get("defaults")) if is_remote_state else stored

    def is_answered_by(self, stored: Object) -> bool:
        stored = self._with_own_defaults(stored)
        fields = self.schema.fields if self.schema else {}
        region = self.provider.setting("region") if "region" in fields and stored.get("region") else None
        # The defaults of data sources are not measured, so a stored scalar that is not asked for is taken for one.
        asked: Object = {name: value for name, value in stored.items() if isinstance(value, (tuple, dict))}
        arguments = ({"region": region} if region and self.kind.startswith("aws_") else {}) | self.arguments
        asked |= {name: stored.get(name) for name in arguments}
        comparison = ArgumentComparison(self.kind, legacy=True, arguments=arguments, prior=stored, has_base=False)
        return not any(comparison.of_objects(fields, asked, arguments, None))

    def deferred(self) -> Object:
        """Its value while the read is put off until the apply."""
        if self.schema is None:
            return opened(self.arguments, Unknown())
        return filled(self.schema.fields, self.arguments, None)


def _name_of(block: Value) -> Value:
    return block.get("name") if isinstance(block, dict) else block


def _hide(value: Value, name: str, hidden: Unseen) -> Value:
    """The engine has a value wherever a read that is put off has none."""
    if isinstance(value, Unknown):
        return derived("index", hidden, name, type=value.type)
    if isinstance(value, dict) and not is_known(value):
        return {key: _hide(item, f"{name}.{key}", hidden) for key, item in value.items()}
    if isinstance(value, tuple) and not is_known(value):
        return tuple(_hide(item, f"{name}.{index}", hidden) for index, item in enumerate(value))
    return value
