"""Keeps secrets out of addresses. A `for_each` can make a key of anything, also of a password from the state.

A new key is shown only if the configuration still gives it when all that is sensitive, and all that the state holds
beside identifiers, is hidden.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeGuard

from tfknot.addrs import Resource, is_managed, parse_provider, resource_type
from tfknot.lang.values import OpenObject, UnseenCause, Value, causes_of, identical, unseen
from tfknot.planning.prediction.sensitivity import sensitive_parts
from tfknot.planning.prediction.stored import StoredInstance
from tfknot.providers.catalog import Catalog, schema_name
from tfknot.providers.tables import Field, Schema
from tfknot.readers.secrets import Secrets, texts_in

_IDENTIFIER = re.compile(r"(\w+_)?(id|arn|name|zone|region|partition|cidr_block|dns_suffix)s?")
# The id of these is what they generate, or a digest of a file's content.
_WITHOUT_IDENTIFIERS = ("random_", "local_")
HIDDEN = UnseenCause("attribute", "a value from the state")


@dataclasses.dataclass(frozen=True, repr=False)
class Secrecy:
    """Decides what may be seen of an instance."""

    secrets: Secrets = dataclasses.field(default_factory=Secrets)
    state_marks_schema: bool = False
    """The state also marks what a provider calls sensitive, which it does not always for a data source."""

    def shown(self, block: Resource, schema: Schema | None, planned: Value, configuration: dict[str, Value]) -> Value:
        """What it was given and its identifiers, where neither is marked or holds anything that is."""
        if not isinstance(planned, dict):
            return planned
        fields = schema.fields if schema else {}
        has_identifiers = not resource_type(block).startswith(_WITHOUT_IDENTIFIERS)
        is_recorded = self.state_marks_schema and is_managed(block)
        shown: dict[str, Value] = {}
        for name, value in planned.items():
            given = configuration.get(name)
            if name in configuration and identical(value, given):
                is_marked = name in fields and any(texts_in(list(sensitive_parts(fields[name], value))))
                is_secret = is_marked or any(map(self.secrets.has, texts_in(value)))
                shown[name] = unseen(HIDDEN) if is_secret else value
            elif HIDDEN in causes_of(given) or not (has_identifiers and (name in fields or is_recorded)):
                shown[name] = unseen(HIDDEN)
            elif (field := fields.get(name)) and not (field.fields or field.sensitive) and _are_objects(value):
                shown[name] = self._repeated_arguments(value, configuration)
            else:
                shown[name] = self._identifiers(name, field, value)
        return OpenObject(shown, planned.rest) if isinstance(planned, OpenObject) else shown

    def _identifiers(self, name: str, field: Field | None, value: Value) -> Value:
        if field and field.sensitive:
            return unseen(HIDDEN)
        if field and field.fields and isinstance(value, tuple):
            return tuple(self._in_block(field, item) for item in value)
        is_identifier = _IDENTIFIER.fullmatch(name) and not any(map(self.secrets.occur_in, texts_in(value)))
        return value if value is None or isinstance(value, bool) or is_identifier else unseen(HIDDEN)

    def _repeated_arguments(self, objects: tuple[dict[str, Value], ...], configuration: dict[str, Value]) -> Value:
        """A schema cannot mark part of an object type, so only identifiers that the block was given are shown."""
        given = set(texts_in(configuration))

        def shown(name: str, value: Value) -> Value:
            return self._identifiers(name, None, value) if isinstance(value, str) and value in given else unseen(HIDDEN)

        return tuple({name: shown(name, value) for name, value in item.items()} for item in objects)

    def _in_block(self, block: Field, item: Value) -> Value:
        if not isinstance(item, dict):
            return unseen(HIDDEN)
        return {
            name: self._identifiers(name, block.fields[name], value) if name in block.fields else unseen(HIDDEN)
            for name, value in item.items()
        }


def _are_objects(value: Value) -> TypeGuard[tuple[dict[str, Value], ...]]:
    return isinstance(value, tuple) and bool(value) and all(isinstance(item, dict) for item in value)


def marked_by_schemas(instances: Iterable[StoredInstance], learnt: Path | None = None) -> Iterator[object]:
    @cache
    def catalog(provider: str) -> Catalog:
        return Catalog(parse_provider(provider).source, learnt=learnt)

    for instance in instances:
        block, attributes = instance.objects.block, instance.attributes()
        if schema := catalog(instance.objects.provider).schema(schema_name(block), attributes):
            yield from sensitive_parts(schema.as_field, attributes)
