"""What pydantic-settings lacks in YAML: `${NAME}`, and the line of each value. No message quotes a secret."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

SettingPath = tuple[str | int, ...]

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_NULL = "tag:yaml.org,2002:null"
_DEEPEST = 8


class SettingsError(Exception):
    """One line for each thing to mend."""


class YamlReader:
    """Reads a settings file, and fills in the environment variables that it names."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.origins: dict[SettingPath, str] = {}
        """Where each value was written."""
        self.referenced: set[str] = set()
        """The variables that `${NAME}` named."""

    def parse(self, text: str, origin: str, location: SettingPath) -> Any:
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

    def _value(self, node: yaml.Node, origin: str, location: SettingPath) -> Any:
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

    def _mapping(self, node: yaml.MappingNode, origin: str, location: SettingPath) -> dict[str, Any]:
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
            else:
                values[key] = value
        return merged | values

    def _variable(self, name: str, origin: str) -> str:
        if name not in self.environ:
            raise SettingsError(f"{origin}: the variable {name} is not set")
        self.referenced.add(name)
        return self.environ[name].rstrip("\r\n")
