"""Made-up objects for one resource type, and the values that they are made of."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from tfknot.providers.tables import Field
from tfknot_connectors.learning.offline import MARK
from tfknot_connectors.learning.plugin import Errors, Names, Object
from tfknot_connectors.learning.protocol import completed

Values: TypeAlias = dict[Names, Any]
Pair: TypeAlias = tuple[Any, Any]

_ARN = f"arn:aws:iam::{MARK}:role/"
_NETWORK = "projects/probe-project/global/networks/n"
_POLICY = '{"Statement":[{"Action":%s,"Effect":"Allow","Resource":"*"}],"Version":"2012-10-17"}'
# Pairs of strings, each tried where the provider's complaint matches.
_FORMATS: dict[str, Pair] = {
    "JSON|[Pp]olicy": (_POLICY % '"s3:Get"', _POLICY % '"s3:Put"'),
    "RFC ?3339|parsing time": ("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"),
    "CIDR": ("10.0.0.0/16", "10.1.0.0/16"),
    "[Dd]uration": ("1h", "2h"),
    "": (None, None),
}
# Arguments that every probe of a type sets, with two values that its checks accept.
_KNOWN: dict[str, dict[Names, Pair]] = {
    "aws_sns_topic": {("name",): ("a", "b"), ("fifo_throughput_scope",): ("", ""), ("archive_policy",): ("", "")},
    "azurerm_redis_cache": {("sku_name",): ("Standard", "Premium"), ("family",): ("C", "P"), ("capacity",): (1, 2)},
    "azurerm_application_gateway": {("sku", "tier"): ("Standard_v2", "WAF_v2"), ("sku", "capacity"): (1, 2)},
    "aws_ecs_capacity_provider": {("auto_scaling_group_provider", "auto_scaling_group_arn"): ("a", "b")},
    "aws_elasticache_cluster": {("engine",): ("redis", "memcached"), ("engine_version",): ("6.2", "7.0")}
    | {("num_cache_nodes",): (1, 1)},
    "aws_kinesis_firehose_delivery_stream": {
        ("destination",): ("extended_s3", "redshift"),
        ("extended_s3_configuration", "role_arn"): ("a", "b"),
    },
    "aws_dynamodb_table": {("hash_key",): ("a", "b"), ("attribute", "name"): ("a", "b")},
    "aws_cloudwatch_metric_alarm": {("evaluation_periods",): (1, 2)}
    | {(name,): ("a", "b") for name in ("comparison_operator", "metric_name", "namespace", "statistic")},
    "helm_release": {("chart",): ("./chart-a", "./chart-b"), ("name",): ("a", "b")},
    "aws_lambda_function": {("package_type",): ("Zip", "Image")},
    "aws_lb_target_group": {("target_type",): ("instance", "ip"), ("protocol",): ("HTTP", "HTTPS")},
    "aws_alb_target_group": {("target_type",): ("instance", "ip"), ("protocol",): ("HTTP", "HTTPS")},
}
# For each kind of equivalence, a stored value and a configured one that differ only in that way.
EQUIVALENTS = {
    "json": ('{"Id":"a","Version":"2012-10-17"}', '{ "Version": "2012-10-17", "Id": "a" }'),
    "policy": (_POLICY % '"s3:Get"', _POLICY % '["s3:Get"]'),
    "another policy": (_POLICY % '"s3:Get"', _POLICY % '"s3:Put"'),
    "case": ("abc", "ABC"),
    "upper": ("ABC", "abc"),
    "dot": ("example.com", "example.com."),
    "space": ("abc", "abc\n"),
    "sha1": (hashlib.sha1(b"#!/bin/sh").hexdigest(), "#!/bin/sh"),
}
PROVIDER_EQUIVALENTS = {
    "google": {"link": (f"https://www.googleapis.com/compute/v1/{_NETWORK}", _NETWORK)},
    "azurerm": {"location": ("westeurope", "West Europe")},
}


def walk(fields: dict[str, Field], prefix: Names = ()) -> Iterator[tuple[Names, Field]]:
    """Each field that can be set, with its path."""
    for name, field in fields.items():
        if field.settable and not field.write_only and (*prefix, name) not in (("id",), ("tags_all",), ("timeouts",)):
            yield (*prefix, name), field
            yield from walk(field.fields, (*prefix, name))


def wrapped(field: Field, item: Object) -> Any:
    return {"single": item, "map": {"key": item}}.get(field.nesting, [item])


def at(value: Any, fields: dict[str, Field], path: Names) -> Any:
    """What is at a path of names, in the first block of each kind."""
    for name in path[:-1]:
        value, nesting, fields = value[name], fields[name].nesting, fields[name].fields
        if nesting == "map":
            value = value.get("key") if isinstance(value, dict) else None
        elif nesting != "single":
            value = value[0] if isinstance(value, list) and value else None
        if not isinstance(value, dict):
            return None
    return value.get(path[-1])


def proposed(fields: dict[str, Field], prior: Object, configuration: Object) -> Object:
    """As the engine proposes it: the configuration, with what is computed and not set taken from the state."""
    result = dict(configuration)
    for name, field in fields.items():
        old, new = prior.get(name), configuration.get(name)
        if new is None and field.computed:
            result[name] = old
        elif field.nesting == "single" and isinstance(old, dict) and isinstance(new, dict):
            result[name] = proposed(field.fields, old, new)
        elif field.nesting == "map" and isinstance(old, dict) and isinstance(new, dict):
            result[name] = new | {key: proposed(field.fields, old[key], new[key]) for key in old.keys() & new.keys()}
        elif (field.block or field.nested_type) and isinstance(old, list) and isinstance(new, list):
            paired = [proposed(field.fields, *pair) for pair in zip(old, new, strict=False)]
            result[name] = paired + new[len(paired) :]
    return result


def _listed_values(complaint: str) -> list[str]:
    listed = re.search(r"(?:Valid Values:|one of:?) \[(.+?)\]", complaint)
    words = re.findall(r'"([^"]*)"|(\S+)', listed[1]) if listed else []
    return [quoted or bare for quoted, bare in words if quoted or bare]


class Samples:
    """Makes up values and objects of one resource type, and learns from the provider's errors which it accepts."""

    def __init__(self, kind: str, fields: dict[str, Field], settings: Object) -> None:
        self.known = _KNOWN.get(kind, {})
        self.fields, self.settings = fields, settings
        self.strings: dict[Names, Pair] = {}
        self.choices: dict[Names, list[str]] = {}
        """The values that a string argument allows, where the provider lists them."""

    def learn(self, errors: Errors) -> None:
        strings = {path for path, field in walk(self.fields) if field.spelling == "string" and not field.nesting}
        listed = ((path, _listed_values(text)) for path, text in errors if path in strings)
        self.choices |= {path: values for path, values in listed if len(values) > 1}

    def use_choices(self) -> None:
        """Made-up strings come first, since they wake fewer of the rules that tie one argument to another."""
        self.strings |= {path: (values[0], values[1]) for path, values in self.choices.items()}

    def mend(self, errors: Errors) -> bool:
        """Choose other strings where the provider refused these. False if there is nothing more to try."""
        before = dict(self.strings)
        for path, text in dict(errors).items():
            if not path:
                continue
            choices = _listed_values(text)
            pair = next(pair for pattern, pair in _FORMATS.items() if re.search(pattern, text))
            pair = (choices[0], (*choices, None)[1]) if choices else pair
            self.strings[path] = (None, None) if path in before else pair
        return self.strings != before

    def value(self, path: Names, field: Field, which: int = 0) -> Any:
        """The first or the second value of a field. Numbers rise and flags go on from one to the other."""
        if field.nesting:
            return wrapped(field, self.object(field.fields, path, {}, stored=False))
        return self._typed(path, field.spelling, which)

    def _typed(self, path: Names, spelling: Any, which: int) -> Any:
        if path in self.known:
            return self.known[path][which]
        if spelling == "string":
            if path in (("region",), ("project",), ("zone",)) and path[0] in self.settings:
                return (self.settings[path[0]], "us-east-2")[which]
            return self.strings.get(path, (f"{_ARN}a", f"{_ARN}b"))[which]
        if isinstance(spelling, str):
            return {"number": (20, 30), "bool": (False, True)}.get(spelling, (None, None))[which]
        if spelling[0] == "object":
            return {name: self._typed((*path, name), kind, which) for name, kind in spelling[1].items()}
        item = self._typed(path, spelling[1], which) if spelling[0] != "tuple" else None
        return None if item is None else {"key": item} if spelling[0] == "map" else [item]

    def object(self, fields: dict[str, Field], prefix: Names, given: Values, stored: bool) -> Object:
        """An object with the `given` values by path, and otherwise only what is required, or `stored` too."""
        values: Object = {}
        above = {path[len(prefix)] for path in given if len(path) > len(prefix) + 1 and path[: len(prefix)] == prefix}
        for name, field in fields.items():
            path = (*prefix, name)
            if path in given:
                if given[path] is not None:
                    values[name] = given[path]
            elif field.fields and (field.required or name in above):
                values[name] = wrapped(field, self.object(field.fields, path, given, stored))
            elif field.required and not field.nesting:
                values[name] = self.value(path, field)
            elif stored:
                values |= self._stored(path, field)
        return completed(fields, values)

    def _stored(self, path: Names, field: Field) -> Object:
        if field.inherits or field.default is not None:
            return {path[-1]: self.settings.get(field.inherits, field.default)}
        if path == ("tags_all",):
            return {"tags_all": {}}
        if field.computed:
            empty: Object = {"single": None, "list": [], "set": [], "map": {}}
            return {path[-1]: empty[field.nesting] if field.nesting else self.value(path, field)}
        return {}
