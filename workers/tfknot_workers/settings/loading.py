"""Reads settings as people type them, and says which line or variable is wrong. No message quotes a secret."""

import codecs
import difflib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tfknot_workers.settings.model import Budgets, Override, PlanKey, Route, Settings, SourceSettings

Location = tuple[str | int, ...]

_PREFIX = "TFKNOT_"
_SECTIONS: dict[str | int, type[BaseModel]] = {
    "sources": SourceSettings,
    "plan_keys": PlanKey,
    "budgets": Budgets,
    "overrides": Override,
    "routes": Route,
}
_LISTS = ("sources", "ignore_rules")
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_NULL = "tag:yaml.org,2002:null"
_DEEPEST = 8
# Kubernetes sets these in every pod for each Service whose name starts with "tfknot".
_SERVICE_LINK = re.compile(r"TFKNOT_(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)")


class SettingsError(Exception):
    """One line for each thing to mend."""


def load_settings(sources: Sequence[str] = (), environ: Mapping[str, str] = os.environ) -> Settings:
    """Variables win over the file. `sources`, from the command line, are added to the configured ones."""
    reader = _Reader(environ)
    values = reader.file(Path(path)) if (path := environ.get("TFKNOT_CONFIG")) else {}
    values |= reader.variables()
    if sources:
        configured = values.get("sources") or []
        if isinstance(configured, list):
            values["sources"] = [*configured, *sources]
            reader.origins |= {("sources", len(configured) + n): "the command line" for n in range(len(sources))}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if problem["type"] != "default_factory_not_called"]
        raise SettingsError("\n".join(map(reader.describe, problems))) from None


class _Reader:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.origins: dict[Location, str] = {}
        self.referenced: set[str] = set()

    def file(self, path: Path) -> dict[str, Any]:
        try:
            text = _decode(path.expanduser().read_bytes(), path)
        except OSError as error:
            raise SettingsError(f"TFKNOT_CONFIG: cannot read {path}: {error.strerror}") from None
        values = self.parse(text, str(path), ())
        if not isinstance(values, dict | None):
            raise SettingsError(f"{path}, line 1: the file must hold lines like `poll_interval: 60`")
        return values or {}

    def variables(self) -> dict[str, Any]:
        values: dict[str, Any] = {}
        given = {name: text.strip() for name, text in self.environ.items() if name.startswith(_PREFIX)}
        known = {_PREFIX + key.upper(): key for key in Settings.model_fields}
        for name, text in given.items():
            if not (key := known.get(name)) or not text:
                continue
            self.origins = {where: origin for where, origin in self.origins.items() if where[:1] != (key,)}
            if key in _LISTS and text[0] not in "[-":
                values[key] = [item.strip() for item in text.split(",") if item.strip()]
            elif key in _SECTIONS or key in _LISTS or (key, text) == ("digest_time", "null"):
                values[key] = self.parse(text, name, (key,))
            else:
                values[key] = text
            self.origins[key,] = name
        unknown = [
            f"{name}: unknown setting{_suggestion(name, known)}"
            for name, text in sorted(given.items())
            if name not in {*known, *self.referenced, "TFKNOT_CONFIG"} and not _is_service_link(name, text)
        ]
        if unknown:
            raise SettingsError("\n".join(unknown))
        return values

    def parse(self, text: str, origin: str, location: Location) -> Any:
        try:
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            start, mark = error.context_mark, error.problem_mark
            # PyYAML quotes what it found, which may be part of a secret.
            problem = re.sub(r",? but (found|got) .*| '.{3,}'", "", error.problem or "bad syntax")
            hint = "; indent with spaces, not tabs" if "\\t" in (error.problem or "") else ""
            hint += '; put quotes around a value that starts with "*"' if "alias" in str(error) else ""
            hint += f" (in what starts on line {start.line + 1})" if start and mark and start.line < mark.line else ""
            raise SettingsError(f"{origin}, line {mark.line + 1 if mark else 1}: {problem}{hint}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise SettingsError(f"{origin}, line {line}: holds a control character") from None
        except RecursionError:
            raise SettingsError(f"{origin}: nested too deeply") from None
        return self._value(node, origin, location) if node else None

    def _value(self, node: yaml.Node, origin: str, location: Location) -> Any:
        """Scalars stay text for the model to convert, so that YAML makes no number of `09:00` or of `0123`."""
        here = f"{origin}, line {node.start_mark.line + 1}"
        self.origins.setdefault(location, here)
        if len(location) > _DEEPEST:
            raise SettingsError(f"{here}: nested too deeply")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, origin, (*location, n)) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, origin, location)
        return None if node.tag == _NULL else _REFERENCE.sub(lambda match: self._variable(match[1], here), node.value)

    def _mapping(self, node: yaml.MappingNode, origin: str, location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        values: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, here = str(key_node.value), f"{origin}, line {key_node.start_mark.line + 1}"
            if key in values:
                raise SettingsError(f"{here}: {key} is set twice")
            self.origins[*location, key] = here
            value = self._value(value_node, origin, (*location, key))
            if key == "<<" and isinstance(value, dict):
                merged |= value
            elif value is not None or key not in _SECTIONS:
                values[key] = value
        return merged | values

    def _variable(self, name: str, origin: str) -> str:
        if name not in self.environ:
            raise SettingsError(f"{origin}: the variable {name} is not set")
        self.referenced.add(name)
        return self.environ[name].rstrip("\r\n")

    def describe(self, problem: ErrorDetails) -> str:
        location = problem["loc"]
        origins = (self.origins.get(location[:length]) for length in range(len(location), 0, -1))
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
        message = problem["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
        if problem["type"] == "extra_forbidden":
            section = next((_SECTIONS[part] for part in reversed(location[:-1]) if part in _SECTIONS), Settings)
            keys = [field.alias or key for key, field in section.model_fields.items()]
            message = f"unknown setting{_suggestion(str(location[-1]), keys)}"
        return ": ".join(filter(None, (next(filter(None, origins), ""), name, message)))


def _is_service_link(name: str, text: str) -> bool:
    return bool(_SERVICE_LINK.fullmatch(name) or (name.endswith("_PORT") and re.match("(tcp|udp|sctp)://", text)))


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""


def _decode(data: bytes, path: Path) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}: not valid text; save the file as UTF-8") from None
