"""Says which folders are root modules, and gives their states and variables: the `roots` settings."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from tfknot.errors import InputError
from tfknot.options import Variables
from tfknot.readers.configuration.trees import FileTree
from tfknot_connectors.git.files import join
from tfknot_connectors.placeholders import filled, pattern_of, placeholders_in

SETTINGS_FILE = ".tfknot.yaml"
_Patterns = str | tuple[str, ...]


# Not a pydantic model, since that takes longer to import than a thousand root modules take to find.
@dataclass(frozen=True, repr=False)
class RootSettings:
    """The settings for the root modules whose folder fits `path`."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "hide_input_in_errors": True}

    path: str = "*"
    state: str | None = None
    source: str | None = None
    backend_config: dict[str, str | int | float] = field(default_factory=dict)
    var_files: _Patterns = ()
    variables: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class RootLayout:
    """The settings for a repository's root modules, from the service's settings or from the repository's own file."""

    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()
    roots: tuple[RootSettings, ...] = ()
    home: str = "."
    """The folder from which the patterns start."""
    before: "RootLayout | None" = field(default=None, compare=False)
    """The settings before a change. What they watch stays watched, so that no change switches off its own check."""

    @classmethod
    def read(cls, files: FileTree, home: str = ".") -> "RootLayout":
        data = files.read(join(home, SETTINGS_FILE))
        return _parsed(data, home) if data else cls()

    def overlaid_with(self, other: "RootLayout") -> "RootLayout":
        """Where the two disagree, `other` wins."""
        include = self.include if other.include == ("*",) else other.include
        return RootLayout(include, (*self.exclude, *other.exclude), (*self.roots, *other.roots))

    def watches_folder(self, folder: str) -> bool:
        return self.lists_folder(folder) or bool(self.before and self.before.lists_folder(folder))

    def lists_folder(self, folder: str) -> bool:
        """By these settings' own `include` and `exclude`."""
        folder = self._from_home(folder)
        is_included = any(fnmatchcase(folder, pattern) for pattern in self.include)
        return is_included and not any(fnmatchcase(folder, pattern) for pattern in self.exclude)

    def excludes(self, folder: str) -> bool:
        is_excluded = any(fnmatchcase(self._from_home(folder), pattern) for pattern in self.exclude)
        return is_excluded and (not self.before or self.before.excludes(folder))

    def states(self, folder: str) -> list[str]:
        """The patterns for the keys of its states."""
        return [filled(entry.state, values) for entry, values in self.settings_of(folder) if entry.state]

    def settings_of(self, folder: str) -> Iterator[tuple[RootSettings, dict[str, str]]]:
        """Each entry of `roots` that fits, with what its placeholders stand for."""
        for entry in self.roots:
            pattern = pattern_of(entry.path.removeprefix("./").strip("/") or ".")
            if (values := placeholders_in(pattern, self._from_home(folder))) is not None:
                yield entry, values

    def placeholders(self, folder: str) -> dict[str, str]:
        return {name: value for _, values in self.settings_of(folder) for name, value in values.items()}

    def _from_home(self, folder: str) -> str:
        return folder if self.home == "." else posixpath.relpath(folder, self.home)

    def backend_config(self, folder: str) -> dict[str, str]:
        entries = self.settings_of(folder)
        return {
            name: filled(str(text), values) for entry, values in entries for name, text in entry.backend_config.items()
        }

    def var_files(self, folder: str, values: Mapping[str, str]) -> dict[str, bool]:
        """Each one's path, and whether it must exist. One that is named after a workspace need not."""
        names = (name for entry, _ in self.settings_of(folder) for name in _many(entry.var_files))
        return {join(folder, filled(name, values)): filled(name, values) == name for name in names}

    def variables(self, files: FileTree, folder: str, values: Mapping[str, str]) -> Variables:
        """Those of one workspace. Its var files are paths in the repository."""
        var_files = self.var_files(folder, values)
        present = [path for path in var_files if files.read(path) is not None]
        if missing := [path for path, is_needed in var_files.items() if is_needed and path not in present]:
            raise InputError(f"the var file {missing[0]} is not in the repository")
        return Variables(files=tuple(present), environment=self.environment(folder, values))

    def environment(self, folder: str, values: Mapping[str, str]) -> dict[str, str]:
        """What `variables` in the settings gives one workspace."""
        return {
            f"TF_VAR_{name}": filled(value, values) if isinstance(value, str) else json.dumps(value, default=str)
            for entry, _ in self.settings_of(folder)
            for name, value in entry.variables.items()
        }


class _File(Struct, forbid_unknown_fields=True):
    include: _Patterns = ("*",)
    exclude: _Patterns = ()
    roots: tuple[dict[str, Any], ...] | None = None


@lru_cache(maxsize=8)
def _parsed(data: bytes, home: str) -> RootLayout:
    import yaml

    try:
        # An alias can make a small file stand for more than fits in memory.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(data)):
            raise InputError(f"{SETTINGS_FILE} may hold no YAML alias: write the entry out, or widen its `path`")
        file = msgspec.convert(yaml.safe_load(data) or {}, _File)
        for entry in file.roots or ():
            if unknown := entry.keys() - RootSettings.__annotations__:
                raise InputError(f"{SETTINGS_FILE}: an entry of `roots` has the unknown key {min(unknown)}")
        roots = msgspec.convert(file.roots or (), tuple[RootSettings, ...])
    except InputError:
        raise
    except msgspec.ValidationError as error:
        raise InputError(f"{SETTINGS_FILE}: {error}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # The parser's own message quotes the line, which may hold a value.
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{SETTINGS_FILE} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    return RootLayout(_many(file.include), _many(file.exclude), roots, home)


def _many(patterns: _Patterns) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns
