"""The values of root variables, from the places and in the order that the engine takes them."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tfknot.addrs import label_of
from tfknot.errors import InputError, LimitError
from tfknot.hcl.expressions import Expression
from tfknot.hcl.syntax import Body
from tfknot.lang.conversion import from_json, type_from_json
from tfknot.lang.errors import EvaluationError
from tfknot.lang.values import Value
from tfknot.options import Limits, Variables
from tfknot.readers.configuration.loader import LoadedConfiguration, sensitive_variables
from tfknot.readers.configuration.parsing import parse_values
from tfknot.readers.configuration.trees import FileTree, files_below, is_in_repository
from tfknot.readers.reader import OpenedInput, read_file
from tfknot.text import NOT_UTF8, is_wide

_PREFIX = "TF_VAR_"


class Given(NamedTuple):
    """One variable's value as it was written."""

    origin: str
    value: "Expression | Ready | str | None"
    """Text from a flag or the environment is read by the variable's type. None where the value is not to be trusted."""


class Ready(NamedTuple):
    """A variable's value that needs no evaluation, as from a saved plan or from Terragrunt's inputs."""

    value: Value


def given_values(tree: FileTree | None, layers: Sequence[Variables], limits: Limits) -> dict[str, Given]:
    """Later ones win: the environment, the files that are found, and then each layer's options in order."""
    found: dict[str, Given] = {}
    for layer in layers:
        found.update(_from_environment(layer))
    for name, data in _automatic_files(tree) if tree else ():
        found.update(_from_file(name, data, limits))
    for layer in layers:
        for option, value in layer.in_order:
            found.update(_from_option(option, value, limits))
    return found


def applied_values(
    tree: FileTree | None, own: Variables, passed: Variables, folder: Path | None, limits: Limits
) -> dict[str, Given]:
    """Those of a base. Nothing shows that the last apply had the flags and the environment that are `passed` now.

    A file that is passed from inside the repository at `folder` is read in the base's own revision.
    """
    found = {name: Given(given.origin, None) for name, given in _from_environment(passed)}
    found |= given_values(tree, [own], limits)
    for option, value in passed.in_order:
        relative = os.path.relpath(value, folder) if folder and option == "var-file" else None
        if tree and relative and is_in_repository(tree, relative) and (data := tree.read(relative)) is not None:
            found.update(_from_file(relative, data, limits))
        else:
            found.update((name, Given(given.origin, None)) for name, given in _from_option(option, value, limits))
    return found | {name: Given(given.origin, None) for name, given in found.items() if given.origin in own.unversioned}


def root_variables(loaded: LoadedConfiguration) -> dict[str, Body]:
    blocks = loaded.modules[""].merged.blocks
    return {label_of(name): body for name, body in blocks.items() if body.type == "variable"}


def required_variables(loaded: LoadedConfiguration) -> list[str]:
    """The root module's that have no default."""
    return [name for name, body in root_variables(loaded).items() if "default" not in body.attributes]


def secret_variables(config: OpenedInput, base: OpenedInput | None, passed: Variables) -> frozenset[str]:
    """The sensitive ones, and those that the environment sets for other root modules, which a change could declare."""
    marked = config.variables.sensitive | passed.sensitive
    if not (config.loaded and base and base.loaded):
        return sensitive_variables(config.loaded) | marked
    offered = {name for layer in (base.variables, passed) for name, _ in _from_environment(layer)}
    added = root_variables(config.loaded).keys() - root_variables(base.loaded).keys()
    return sensitive_variables(config.loaded, base.loaded) | marked | (offered & added)


def edits_not_read(
    new: LoadedConfiguration, base: LoadedConfiguration, given: Mapping[str, Given], limits: Limits
) -> dict[str, set[str]]:
    """The variable files below the root module that the change edits, each with the variables that only it sets."""
    ungiven = root_variables(new).keys() - given.keys()
    if not (ungiven and new.tree and base.tree):
        return {}
    found = {}
    for path in sorted(filter(is_variable_file, itertools.islice(files_below(new.tree, "."), limits.entries))):
        # The engine does not read the file unless it is told to, so a fault in it is not this workspace's.
        with suppress(InputError, OSError):
            now, before = (tree.read(path) if is_in_repository(tree, path) else None for tree in (new.tree, base.tree))
            if now is not None and before is not None and now != before:
                found[path] = ungiven & {name for data in (now, before) for name, _ in _from_file(path, data, limits)}
    return {path: names for path, names in found.items() if names}


def is_variable_file(path: str) -> bool:
    return path.endswith((".tfvars", ".tfvars.json")) and not path.startswith(".terraform/")


def planned_values(encoded: Mapping[str, bytes]) -> dict[str, Given]:
    """Those of a binary plan, which writes each as its type and then its value."""
    found = {}
    for name, data in encoded.items():
        try:
            kind, value = msgspec.msgpack.decode(data, type=tuple[bytes, Any])
            value = msgspec.to_builtins(value, str_keys=True)
            found[name] = Given("the plan", Ready(from_json(value, type_from_json(msgspec.json.decode(kind)))))
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError, RecursionError, EvaluationError):
            found[name] = Given("the plan", None)
    return found


def _from_environment(variables: Variables) -> Iterator[tuple[str, Given]]:
    yield from ((name, Given("inputs", Ready(value))) for name, value in variables.values.items())
    for name, text in variables.environment.items():
        if name.startswith(_PREFIX):
            yield name.removeprefix(_PREFIX), Given(name, text)


def _from_option(option: str, value: str, limits: Limits) -> Iterator[tuple[str, Given]]:
    if option == "var":
        name, equals, text = value.partition("=")
        if not equals or not name.strip():
            raise InputError("a variable is not given correctly: write it like --var NAME=VALUE")
        yield name.strip(), Given("--var", text)
    elif option == "var-file":
        yield from _from_file(value, read_file(Path(value), limits), limits)


def _automatic_files(tree: FileTree) -> Iterator[tuple[str, bytes]]:
    automatic = sorted(name for name in tree.names(".") if name.endswith((".auto.tfvars", ".auto.tfvars.json")))
    for name in ("terraform.tfvars", "terraform.tfvars.json", *automatic):
        if (data := tree.read(name)) is not None:
            if not is_in_repository(tree, name):
                raise InputError.of("var-file-outside-repository", name=name)
            yield name, data


def _from_file(name: str, data: bytes, limits: Limits) -> Iterator[tuple[str, Given]]:
    if len(data) > limits.configuration_file_size:
        raise LimitError(f"{name} is larger than the limit of {limits.configuration_file_size:,} bytes")
    if is_wide(data):
        raise InputError(f"{name}: {NOT_UTF8}")
    for variable, attribute in parse_values(data, name, limits).attributes.items():
        yield variable, Given(name, attribute.expression)
