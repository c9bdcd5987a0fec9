"""What a caller can tune. The core reads no settings of its own."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs

from tfknot.errors import InputError

MIB = 1024 * 1024


class Limits(Struct, frozen=True, kw_only=True):
    """Bounds on one input, well above real use."""

    size: int = 1024 * MIB
    unpacked_size: int = 1024 * MIB
    entries: int = 50_000
    """Files in an archive or a folder, and module calls in a configuration."""
    declarations: int = 1_000_000
    """Blocks and local values in a configuration, counting each call of a module."""
    instances: int = 250_000
    """Instances of resources and modules in a prediction."""
    nesting: int = 200
    """Depth of an expression or a block."""
    module_depth: int = 32
    archive_depth: int = 4
    log_size: int = 64 * MIB
    configuration_file_size: int = 16 * MIB
    tokens: int = 2_000_000
    """Names, literals and symbols in one configuration file."""
    configuration_tokens: int = 20_000_000
    """The same in all the files of a configuration."""
    tiny_json_items: int = 1_000_000
    """In a state or a plan: items beyond one for every 8 bytes, or objects beyond one for every 32."""
    value_size: int = 256 * MIB
    """One value that an expression gives, if it were written out."""
    string_length: int = 16 * MIB
    collection_length: int = 1_000_000
    """Items that one function or `for` makes."""
    evaluation_steps: int = 50_000_000
    """Work in one prediction. A step is a part of an expression, an item that is made, or 16 characters."""
    expression_steps: int = 5_000_000
    """Work on one argument of one instance."""
    template_depth: int = 32
    """Template files that render each other."""


class Keys(Struct, frozen=True, kw_only=True):
    """Ways to open what OpenTofu encrypted."""

    passphrases: tuple[str, ...] = ()
    kms_decrypt: Callable[[bytes, dict[str, str]], bytes] | None = None
    """Turns the data key that AWS KMS wrapped, and its encryption context, into the plain key."""

    def __repr__(self) -> str:
        return "Keys(...)"


class Thresholds(Struct, frozen=True, kw_only=True):
    """What rules and estimates go by: when a plan is slow, which types hold data, and how quick a refresh is."""

    warning_seconds: float = 60
    critical_seconds: float = 600
    data_types: tuple[str, ...] = ()
    """Resource types that hold data, beside those that tfknot knows. `*` stands for any text."""
    object_seconds: float = 0.5
    """How long the cloud takes to answer for one object."""
    parallelism: int = 10
    """The engine's `-parallelism`."""

    def __post_init__(self) -> None:
        if not (self.parallelism >= 1 and 0 <= self.object_seconds < math.inf):
            raise InputError("the parallelism must be at least 1, and the time for each object a number from 0 up")

    def severity(self, seconds: float) -> Literal["warning", "critical"] | None:
        if seconds >= self.critical_seconds:
            return "critical"
        return "warning" if seconds >= self.warning_seconds else None


UNSEEN_OPTION = "(unseen)"
"""Stands among `Variables.options` for those that cannot be worked out."""


class Variables(Struct, frozen=True, kw_only=True):
    """Root variables from outside the folder, as the engine takes them. Those in `*.auto.tfvars` are found."""

    files: tuple[Path | str, ...] = ()
    assignments: tuple[str, ...] = ()
    """Each is `NAME=VALUE`. They win over `files`."""
    options: tuple[tuple[str, str], ...] = ()
    """`("var", "NAME=VALUE")` and `("var-file", PATH)` in the order of a command line, where the later one wins. They
    come after `files` and `assignments`. Any other option of `plan` is not followed, and is reported as a gap."""
    environment: Mapping[str, str] = {}
    """Its `TF_VAR_*` entries count."""
    values: Mapping[str, Any] = {}
    """Values that are evaluated already, such as a Terragrunt unit's inputs. They rank just below the environment."""
    unversioned: tuple[str, ...] = ()
    """For a base: the variable files, from the root module, that git ignores. They may have been edited since."""
    sensitive: frozenset[str] = frozenset()
    """The names of those that count as sensitive, however the configuration declares them."""

    @property
    def in_order(self) -> tuple[tuple[str, str], ...]:
        """`files`, `assignments` and `options` as one command line."""
        files = (("var-file", str(file)) for file in self.files)
        return (*files, *(("var", assignment) for assignment in self.assignments), *self.options)

    @property
    def named_files(self) -> list[str]:
        return [value for name, value in self.in_order if name == "var-file"]

    @property
    def texts(self) -> list[str]:
        """The values that are given as text, by `-var` or `TF_VAR_*`."""
        assigned = (value.partition("=")[2] for name, value in self.in_order if name == "var")
        return [*assigned, *(value for name, value in self.environment.items() if name.startswith("TF_VAR_"))]

    def with_files_at(self, locate: Callable[[str], Path | str | None]) -> "Variables":
        """With each var file where `locate` finds it, and without those that it does not find."""
        located = ((name, locate(value) if name == "var-file" else value) for name, value in self.in_order)
        options = tuple((name, str(value)) for name, value in located if value is not None)
        return structs.replace(self, files=(), assignments=(), options=options)

    def __repr__(self) -> str:
        return "Variables(...)"


ModuleFinder = Callable[[str, str, str], Path | None]
"""From a call's key (`eks.kms`), source and version constraint to the module's folder, if it can be had."""


class Checkout(Struct, frozen=True):
    """A root module on disk."""

    root: Path
    repository: Path | None = None
    """The folder that local modules, links and `file()` may not leave. By default only `file()` is held, to the git
    repository around the root module."""
    modules: ModuleFinder | None = None
    """Asked for each remote module that is not installed in a version that fits."""
    variables: Variables = Variables()
    """Those that belong to this revision, such as a Terragrunt unit's inputs. The caller's own win over them."""
    data_folder: str | None = None
    """The value of `TF_DATA_DIR`, where `init` was run with one."""
    unseen_files: tuple[str, ...] = ()
    """The labels of a Terragrunt unit's `generate` blocks whose files are missing, as they cannot be worked out."""
    engine: str | None = None
    """`terraform` or `tofu`, as a Terragrunt unit names it. It counts where the files show none."""
    original: tuple[str, Any] | None = None
    """The absolute path and the `FileTree` of the repository that this copies, where Terragrunt's paths lead."""
    refusals: tuple[Any, ...] = ()
    """A `Diagnostic` for each reason that Terragrunt stops before it runs the engine."""
    is_left_out: Callable[[str], bool] | None = None
    """For a copy of part of a repository: whether a path from the root module that it lacks is in the original."""
