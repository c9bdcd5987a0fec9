"""The kinds of value that settings are made of."""

import base64
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated, Any, get_args
from urllib.parse import parse_qs, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from tfknot.rules.registry import RULES_BY_ID


def matches(text: str, patterns: Iterable[str]) -> bool:
    """Shell patterns, in which `*` also matches `/`."""
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


def secret_or_variable(secret: SecretStr | None, *variables: str) -> str | None:
    """The setting, or else the first of the variables that is set. A secret from a file ends in a line break."""
    candidates = [secret.get_secret_value() if secret else "", *(os.environ.get(name, "") for name in variables)]
    return next(filter(None, map(str.strip, candidates)), None)


def key_bytes(key: str) -> bytes | None:
    """An AES-256 key as the backends take it, in base64. None if it is not one."""
    with suppress(ValueError):
        if len(raw := base64.b64decode(key.strip(), validate=True)) == 32:
            return raw
    return None


def _encryption_key(key: SecretStr) -> SecretStr:
    if not key_bytes(key.get_secret_value()):
        raise ValueError("must be 32 bytes in base64")
    return key


def holds(annotation: Any, kind: type) -> bool:
    """Whether a setting of this type is a `kind`, or a list or choice that has one."""
    if inner := get_args(annotation):
        return any(holds(each, kind) for each in inner)
    return isinstance(annotation, type) and issubclass(annotation, kind)


def _known_rule(rule: str) -> str:
    if rule not in RULES_BY_ID:
        raise ValueError(f"{rule!r} is not a rule; the rules are {', '.join(RULES_BY_ID)}")
    return rule


def _text(value: str | SecretStr) -> str:
    return value if isinstance(value, str) else value.get_secret_value()


def url_scheme(*schemes: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(rf"({'|'.join(map(re.escape, schemes))})://\S*", _text(value)):
            raise ValueError(f"must be a URL with no spaces that starts with {schemes[0]}://")
        return value

    return AfterValidator(check)


def _names_a_server(value: str | SecretStr) -> str | SecretStr:
    """Left to a client library, a bad URL raises an error that quotes part of the password."""
    with suppress(ValueError):
        url = urlsplit(_text(value))
        if url.hostname and url.port != 0 and url.path.isascii():
            return value
    raise ValueError("is not a valid URL: check its host and port, and write / ? # in a password as %2F %3F %23")


def _redis_database(value: SecretStr) -> SecretStr:
    url = urlsplit(_text(value))
    if not re.fullmatch(r"/?[0-9]*", url.path):
        raise ValueError("must end in a database number, as in redis://host:6379/0; write / in a password as %2F")
    if any(url.scheme != "rediss" or not option.startswith("ssl_") for option in parse_qs(url.query)):
        raise ValueError("takes no option but those that start with ssl_, and these only with rediss://")
    return value


Patterns = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
Rules = Annotated[tuple[Annotated[str, AfterValidator(_known_rule)], ...], BeforeValidator(one_or_many)]
WebUrl = Annotated[str, url_scheme("https", "http"), AfterValidator(_names_a_server)]
SecretWebUrl = Annotated[SecretStr, url_scheme("https", "http"), AfterValidator(_names_a_server)]
RedisUrl = Annotated[
    SecretStr, url_scheme("redis", "rediss"), AfterValidator(_names_a_server), AfterValidator(_redis_database)
]
EncryptionKey = Annotated[SecretStr, AfterValidator(_encryption_key)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
PositiveInt = Annotated[int, Field(gt=0)]


class Section(BaseModel):
    """The base of every group of settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, values: Any) -> Any:
        """YAML gives null for a section, or a list of them, whose entries are all commented out."""
        if not isinstance(values, dict):
            return values
        nested = {name for name, field in cls.model_fields.items() if holds(field.annotation, Section)}
        return {name: value for name, value in values.items() if value is not None or name not in nested}


class Selector(Section):
    """Settings that pick workspaces by their keys and their sources."""

    workspaces: Patterns = ("*",)
    sources: Patterns = ("*",)

    def selects(self, source: str, key: str) -> bool:
        return matches(key, self.workspaces) and matches(source, self.sources)
