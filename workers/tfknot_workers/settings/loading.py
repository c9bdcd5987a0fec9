"""Reads the file and, with pydantic-settings, the variables, and says which line or variable is wrong."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from tfknot.text import to_text
from tfknot_connectors.root_settings import RootSettings
from tfknot_workers.settings.model import Settings
from tfknot_workers.settings.yaml_reader import SettingPath, SettingsError, YamlReader

_PREFIX = "TFKNOT_"
# Kubernetes sets these in every pod for each Service whose name starts with "tfknot".
_SERVICE_LINK = re.compile(r"TFKNOT_(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)")


class _Declared(BaseSettings, Settings):
    """Tells pydantic-settings what to look for. `Settings` itself never reads the environment."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, case_sensitive=True, defer_build=True)


def load_settings(sources: Sequence[str] = (), environ: Mapping[str, str] = os.environ) -> Settings:
    """Variables win over the file. `sources`, from the command line, are added to the configured ones."""
    reader = YamlReader(environ)
    path = environ.get("TFKNOT_CONFIG")
    values = _read_file(Path(path), reader) if path else {}
    values |= _Variables(reader)()
    _refuse_unknown_variables(reader)
    configured = values.get("sources") or []
    if sources and isinstance(configured, list):
        values["sources"] = [*configured, *sources]
        reader.origins |= {("sources", len(configured) + n): "the command line" for n in range(len(sources))}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if problem["type"] != "default_factory_not_called"]
        raise SettingsError("\n".join(_describe(problem, reader.origins) for problem in problems)) from None


def _read_file(path: Path, reader: YamlReader) -> dict[str, Any]:
    try:
        text = to_text(path.expanduser().read_bytes(), errors="strict")
    except OSError as error:
        raise SettingsError(f"TFKNOT_CONFIG: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}: not valid text; save the file as UTF-8") from None
    values = reader.parse(text, str(path), ())
    if not isinstance(values, dict | None):
        raise SettingsError(f"{path}, line 1: the file must hold lines like `poll_interval: 60`")
    return values or {}


class _Variables(EnvSettingsSource):
    def __init__(self, reader: YamlReader) -> None:
        super().__init__(_Declared)
        self._reader = reader
        given = {key: reader.environ.get(_variable(key), "").strip() for key in Settings.model_fields}
        self.env_vars = {_PREFIX + key: text for key, text in given.items() if text}
        reader.origins = {
            where: origin for where, origin in reader.origins.items() if where and not given.get(str(where[0]))
        }
        reader.origins |= {(key,): _variable(key) for key, text in given.items() if text}

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        """A list may be written with commas. YAML, unlike the library's JSON, takes `${NAME}`."""
        if get_origin(field.annotation) is tuple and value[0] not in "[{-":
            return [item.strip() for item in value.split(",") if item.strip()]
        return self._reader.parse(value, _variable(field_name), (field_name,))


def _variable(key: str) -> str:
    return _PREFIX + key.upper()


def _refuse_unknown_variables(reader: YamlReader) -> None:
    known = [_variable(key) for key in Settings.model_fields]
    allowed = {*known, *reader.referenced, "TFKNOT_CONFIG"}
    unknown = [
        f"{name}: unknown setting{_suggestion(name, known)}"
        for name, text in sorted(reader.environ.items())
        if name.startswith(_PREFIX) and name not in allowed and not _is_service_link(name, text)
    ]
    if unknown:
        raise SettingsError("\n".join(unknown))


def _describe(problem: ErrorDetails, origins: Mapping[SettingPath, str]) -> str:
    location = problem["loc"]
    enclosing = (origins.get(location[:length]) for length in range(len(location), 0, -1))
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        key = str(location[-1])
        message = f"unknown setting{_suggestion(key, _keys_under(location[:-1]) - {key})}"
    return ": ".join(filter(None, (next(filter(None, enclosing), ""), name, message)))


def _keys_under(location: SettingPath) -> set[str]:
    if location[-2:-1] == ("roots",):
        return set(RootSettings.__match_args__)
    sections: list[type[BaseModel]] = [Settings]
    for part in location:
        fields = [section.model_fields[part] for section in sections if part in section.model_fields]
        if fields:
            sections = [section for field in fields for section in _sections_in(field.annotation)]
    return {field.alias or key for section in sections for key, field in section.model_fields.items()}


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """With their subclasses, which hold each store's own keys."""
    inner = get_args(annotation)
    if not inner and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        inner = tuple(annotation.__subclasses__())
    for each in inner:
        yield from _sections_in(each)


def _is_service_link(name: str, text: str) -> bool:
    return bool(_SERVICE_LINK.fullmatch(name) or (name.endswith("_PORT") and re.match("(tcp|udp|sctp)://", text)))


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""
