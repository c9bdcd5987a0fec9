"""What a Terragrunt unit gives the engine: a source, generated files, a backend and variables."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from tfknot.errors import InputError, LimitError
from tfknot.hcl.expressions import Template
from tfknot.hcl.syntax import Body
from tfknot.lang.conversion import convert, to_json
from tfknot.lang.errors import EvaluationError, OutOfReach
from tfknot.lang.types import STRING
from tfknot.lang.values import Unseen, Value, causes_of, fingerprint, is_known
from tfknot.options import UNSEEN_OPTION, Variables
from tfknot.readers.configuration.backends import BackendBlock
from tfknot_connectors.git.files import Watching, join
from tfknot_connectors.modules.addresses import split_folder
from tfknot_connectors.roots.arguments import plan_options_in
from tfknot_connectors.roots.evaluation import evaluated
from tfknot_connectors.roots.reach import FilesRead, reach_of_files
from tfknot_connectors.roots.site import RepositoryRevision
from tfknot_connectors.terragrunt.configs import UNIT_FILE, Config, UnitContext


class Generated(NamedTuple):
    data: bytes
    gives_way: bool
    """To a file of the same name."""


@dataclass(frozen=True, repr=False)
class TerragruntUnit:
    module_folder: str
    """The source where that is in the repository, and otherwise the unit's own folder."""
    remote_source: str | None
    remote_state: BackendBlock | None
    generated: dict[str, Generated]
    arguments: Variables
    """From `extra_arguments`. Its files are paths from the top of the repository."""
    dependencies: dict[str, str]
    """The folder of each `dependency` block, by its label."""
    required_outputs: dict[str, tuple[str, ...]]
    """Those without which the unit cannot be planned, by the label of their `dependency` block."""
    reach: FilesRead
    """Of Terragrunt's own reading."""


def read_unit(site: RepositoryRevision, folder: str) -> TerragruntUnit:
    """No dependency's outputs go into it, since generated files are written to disk."""
    watching = Watching(site.files)
    try:
        config = _open(replace(site, files=watching, outputs=None), folder)
        module_folder, remote_source = _source(config, site, folder)
        blocks = config.blocks("dependency").items()
        dependencies = {name: path for name, (each, block) in blocks if (path := each.dependency_folder(block))}
        required = {name: each.required_outputs(block) for name, (each, block) in blocks}
        remote_state, generated, arguments = _remote_state(config), dict(_generated(config)), _arguments(config)
        config.inputs()
    except RecursionError:
        raise LimitError(f"{join(folder, UNIT_FILE)} is nested too deeply") from None
    reach = reach_of_files(site.files, {*watching.asked, *map(str, arguments.files)})
    reach |= FilesRead(data=frozenset(watching.walked))
    return TerragruntUnit(
        module_folder, remote_source, remote_state, generated, arguments, dependencies, required, reach
    )


def read_inputs(site: RepositoryRevision, folder: str) -> Variables:
    inputs = _open(site, folder).inputs() or {}
    if not isinstance(inputs, dict):
        raise InputError(f"{join(folder, UNIT_FILE)}: its inputs cannot be worked out{_because(inputs)}")
    known = {name: value for name, value in inputs.items() if is_known(value) and value is not None}
    return Variables(
        environment={f"TF_VAR_{name}": _as_text(value) for name, value in known.items()},
        values={name: value for name, value in inputs.items() if name not in known},
    )


def _as_text(value: Value) -> str:
    """As Terragrunt puts it in the engine's environment."""
    if isinstance(value, str):
        return value
    return json.dumps(to_json(value), ensure_ascii=False, separators=(",", ":")).replace("${", "$${")


def _open(site: RepositoryRevision, folder: str) -> Config:
    reading, path = UnitContext(site, folder), join(folder, UNIT_FILE)
    if not (body := reading.open(path)):
        raise InputError(f"{path} leads out of the repository")
    return Config(reading, path, body)


def _because(value: Value) -> str:
    return next((f", because of {cause.name}" for cause in sorted(causes_of(value))), "")


def _source(config: Config, site: RepositoryRevision, folder: str) -> tuple[str, str | None]:
    given = (each.argument(block, "source") for each, _ in config.layers for block in each.body.children("terraform"))
    source = next(reversed([each for each in given if each is not None]), ".")
    if not isinstance(source, str):
        raise InputError(f"{config.path}: its source cannot be worked out{_because(source)}")
    package, inner = split_folder(source)
    if ":" in package or not (source.startswith((".", "/")) or site.files.names(join(folder, package, inner))):
        return folder, source
    with suppress(OutOfReach):
        return site.files.resolve(config.files.inside(join(package, inner))) or folder, None
    raise InputError(f"{config.path}: its source is a folder outside the repository")


def _remote_state(config: Config) -> BackendBlock | None:
    settings = config.merged("remote_state", lambda _, over: over)
    if settings is None:
        return None
    kind, arguments = (settings.get("backend"), settings.get("config")) if isinstance(settings, dict) else (None, None)
    # With a name that no backend has, it locates no state, and the user is asked for it.
    if not isinstance(kind, str) or not isinstance(arguments, dict | None):
        return BackendBlock("")
    return BackendBlock(kind, arguments or {})


def _generated(config: Config) -> Iterator[tuple[str, Generated]]:
    found: dict[str, Value] = {}
    for each, _ in config.layers:
        as_argument = each.argument(each.body, "generate")
        found |= as_argument if isinstance(as_argument, dict) else {}
        for block in each.body.children("generate"):
            found["".join(block.labels)] = evaluated(each.scope, block) | {"contents": _contents(each, block)}
    for name, given in found.items():
        settings = given if isinstance(given, dict) else {}
        if settings.get("disable") is True:
            continue
        path, text = settings.get("path"), settings.get("contents")
        if not isinstance(path, str) or not isinstance(text, str):
            raise InputError(f"{config.path}: what `generate {name}` writes cannot be worked out{_because(given)}")
        yield join(path), Generated(text.encode(errors="replace"), settings.get("if_exists") == "skip")


def _contents(config: Config, block: Body) -> Value:
    """An unseen part becomes a call that the prediction cannot see through either, and the rest stays readable."""
    whole, attribute = config.argument(block, "contents"), block.attributes.get("contents")
    if not (isinstance(whole, Unseen) and attribute and isinstance(attribute.expression, Template)):
        return whole
    try:
        parts = [convert(config.value(part), STRING) for part in attribute.expression.parts]
    except EvaluationError:
        return whole
    return "".join(part if isinstance(part, str) else f'${{terragrunt("{fingerprint(part).hex()}")}}' for part in parts)


def _arguments(config: Config) -> Variables:
    words: list[str] = []
    optional: set[str] = set()
    environment: dict[str, str] = {}
    is_unseen = False
    for each, block in _extra_arguments(config):
        given = evaluated(each.scope, block)
        commands = given.get("commands")
        if is_known(commands) and "plan" not in _texts(commands):
            continue
        arguments, *files = (given.get(name) for name in ("arguments", "required_var_files", "optional_var_files"))
        variables = given.get("env_vars")
        pairs = variables.items() if isinstance(variables, dict) else [("TF_", variables)]
        is_unseen |= not is_known((commands, arguments, *files, *(text for name, text in pairs if name[:3] == "TF_")))
        words += [*_words(arguments), *(f"-var-file={file}" for listed in files for file in _texts(listed))]
        optional.update(_texts(files[1]))
        environment |= {name: text for name, text in pairs if isinstance(text, str)}

    def in_repository(file: str) -> str | None:
        with suppress(OutOfReach):
            return config.files.inside(file)
        return None

    options = plan_options_in(words)
    required = (value for name, value in options if name == "var-file" and value not in optional)
    if is_unseen or not all(map(in_repository, required)):
        options += ((UNSEEN_OPTION, ""),)
    return Variables(options=options, environment=environment).with_files_at(in_repository)


def _words(arguments: Value) -> Iterator[str]:
    """An unseen word is left out, and so is the option that would otherwise take the next word for its value."""
    words = arguments if isinstance(arguments, tuple) else ()
    for word, following in zip_longest(words, words[1:]):
        if isinstance(word, str) and (is_known(following) or word.lstrip("-") not in ("var", "var-file")):
            yield word


def _extra_arguments(config: Config) -> list[tuple[Config, Body]]:
    """Under any merge strategy, a block replaces an included one of the same name, and takes its place in the order."""
    layers = [(each, block) for each, _ in config.layers for block in each.body.children("terraform")]
    merged: list[tuple[Config, Body]] = []
    for depth, (each, outer) in enumerate(layers):
        for block in outer.children("extra_arguments"):
            names = [earlier.labels for _, earlier in merged]
            if depth and block.labels in names:
                merged[names.index(block.labels)] = each, block
            else:
                merged.append((each, block))
    return merged


def _texts(value: Value) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, tuple) else []
