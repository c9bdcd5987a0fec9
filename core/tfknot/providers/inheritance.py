"""What a resource takes from its provider's block: default tags and labels, the region, the project."""

from functools import cached_property

from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import STRING, MapType
from tfknot.lang.values import MapValue, Unknown, Value, derived, holds_unknown, is_known
from tfknot.providers.arguments import Object, items_of
from tfknot.providers.tables import Schema

_STRINGS = MapType(STRING)
# For each provider: the argument that users set, and the attribute that also holds the provider's defaults.
_MERGED = {"aws": ("tags", "tags_all"), "google": ("labels", "terraform_labels")}
_ATTRIBUTION = "goog-terraform-provisioned"


class ProviderDefaults:
    """The settings of a provider block that its resources inherit, such as the region and the default tags."""

    def __init__(self, provider: str, configuration: Object) -> None:
        self._provider = provider
        self._configuration = configuration
        self._own, self.merged_name = _MERGED.get(provider, ("", ""))

    def setting(self, name: str) -> str | None:
        value = self._configuration.get(name)
        return value if isinstance(value, str) and value else None

    @cached_property
    def default_tags(self) -> Value:
        if self._provider == "google":
            return _strings(self._configuration.get("default_labels"))
        return _strings(self._in_block("default_tags", "tags"))

    def added_to(self, schema: Schema, arguments: Object, prior: Object | None) -> Object:
        inherited: Object = {
            name: value
            for name in ("region", "project", "zone")
            if (field := schema.fields.get(name)) and (value := self.setting(field.inherits))
            if arguments.get(name) is None and (prior is None or prior.get(name))
        }
        if self.merged_name in schema.fields and self._own in schema.fields:
            inherited[self.merged_name] = self._merged(_strings(arguments.get(self._own)), prior or {})
        return arguments | inherited

    def _merged(self, own: Value, prior: Object) -> Value:
        defaults = self.default_tags
        if holds_unknown(own) or holds_unknown(defaults):
            return Unknown(_STRINGS)
        if not isinstance(own, dict) or not isinstance(defaults, dict) or not is_known(self._ignored):
            return derived("merge", defaults, own, self._ignored, type=_STRINGS, not_null=True)
        keys, prefixes = self._ignored
        starts = ("aws:", *map(str, items_of(prefixes)))
        merged = {
            key: value
            for key, value in (defaults | own).items()
            if key not in items_of(keys) and not key.startswith(starts)
        }
        stored = prior.get(self.merged_name)
        if isinstance(stored, dict) and _ATTRIBUTION in stored:
            merged[_ATTRIBUTION] = stored[_ATTRIBUTION]
        return MapValue(merged, STRING)

    @cached_property
    def _ignored(self) -> tuple[Value, Value]:
        return self._in_block("ignore_tags", "keys"), self._in_block("ignore_tags", "key_prefixes")

    def _in_block(self, block: str, name: str) -> Value:
        first = next(iter(items_of(self._configuration.get(block))), None)
        return first.get(name) if isinstance(first, dict) else first


def _strings(value: Value) -> Value:
    try:
        value = convert({} if value is None else value, _STRINGS)
    except EvaluationError:
        return MapValue({}, STRING)
    if isinstance(value, dict):
        return MapValue({key: item for key, item in value.items() if item is not None}, STRING)
    return value
