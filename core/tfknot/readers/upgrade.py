"""An upgrade that nobody has made yet, and what it does to a module call."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tfknot.engine import MEASURED, Engine
from tfknot.errors import InputError
from tfknot.readers.configuration.versions import version_numbers
from tfknot.readers.lock_file import short_source
from tfknot.readers.module_sources import cleaned_source, is_registry_source

UpgradeKind = Literal["module", "provider", "engine"]

_GIT = re.compile(r"git::|git@|github\.com/|bitbucket\.org/")
_PROVIDER = re.compile(r"(\w[\w.:-]*/)?([\w-]+/)?[\w-]+")
_REF = re.compile(r"\w[\w./+@-]{0,199}")


class Upgrade(Struct, frozen=True):
    """Takes one module, one provider or the engine to another version."""

    kind: UpgradeKind
    source: str
    """As a module call or `required_providers` writes it, less its version or ref. For an engine, its name."""
    to: str | Path = ""
    """A version, a git ref, or the folder of an unreleased module."""

    def __post_init__(self) -> None:
        if self.kind == "engine":
            Engine.parse(f"{self.source}@{self.to}")
        elif self.kind == "provider":
            version = str(self.to)
            if not _PROVIDER.fullmatch(self.source):
                raise InputError("write the provider's source like hashicorp/aws")
            if version.count(".") < 2 or not version_numbers(version):
                raise InputError("write the provider's version in full, like 6.46.0")
        elif not cleaned_source(self.source):
            raise InputError("write the module's source as in a module block, without its version or ref")
        elif isinstance(self.to, str) and not _REF.fullmatch(self.to):
            raise InputError("a module is upgraded to a version, a git ref or a folder that exists")

    def __str__(self) -> str:
        return str(self.engine or f"{self.name} {self.to}")

    @property
    def name(self) -> str:
        """The source in one spelling, without any credential that it holds."""
        if self.engine:
            return self.engine.name
        return cleaned_source(self.source) if self.kind == "module" else short_source(self.source)

    @property
    def engine(self) -> Engine | None:
        """With no version, the newest that was measured."""
        if self.kind != "engine":
            return None
        asked = Engine.parse(f"{self.source}@{self.to}")
        return asked if asked.version else next(each for each in reversed(MEASURED) if each.name == asked.name)

    @property
    def names_subfolder(self) -> bool:
        return "//" in self.name

    def moves_module(self, source: str) -> bool:
        """A release is one of a whole package, so a source with no `//` also stands for the modules in its folders."""
        if self.kind != "module":
            return False
        own, other = self.name.lower(), cleaned_source(source).lower()
        return own in (other, other.partition("//")[0])

    def moves_provider(self, source: str) -> bool:
        return self.kind == "provider" and self.name == short_source(source)

    def rewritten(self, source: str) -> tuple[str, str]:
        """The `source` and `version` with which a call asks for the new version."""
        location, _, query = source.partition("?")
        if _GIT.match(source):
            kept = [option for option in query.split("&") if option and not option.startswith("ref=")]
            return f"{location}?{'&'.join([*kept, f'ref={self.to}'])}", ""
        if not is_registry_source(source):
            raise InputError(f"{cleaned_source(source)} is not in a registry or in git: upgrade it to a folder")
        if not version_numbers(str(self.to)):
            raise InputError(f"{self.to} is neither a version of {cleaned_source(source)} nor a folder")
        return source, str(self.to)


def engine_after(upgrades: tuple[Upgrade, ...]) -> Engine | None:
    """None where the engine stays."""
    return next((upgrade.engine for upgrade in upgrades if upgrade.engine), None)
