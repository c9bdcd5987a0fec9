"""What a Terragrunt unit gives the engine: a source, generated files, a backend and variables."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

from tfknot.errors import InputError, LimitError
from tfknot.hcl.expressions import Template
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import calls
from tfknot.lang.bodies import evaluated
from tfknot.lang.conversion import convert, from_json, to_json
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import STRING
from tfknot.lang.values import UNSEEN_VALUE, Unseen, Value, derived, is_known
from tfknot.model import Diagnostic
from tfknot.options import UNSEEN_OPTION, Variables
from tfknot.planning.prediction.file_reads import strings_in
from tfknot.planning.prediction.variables import is_variable_file
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import MemoryTree
from tfknot.readers.locator import BackendBlock
from tfknot.text import to_text
from tfknot_connectors.arguments import plan_options_in
from tfknot_connectors.errors import UnseenUnitError
from tfknot_connectors.git.files import Overlay, Watching, join, parents
from tfknot_connectors.modules.addresses import split_folder
from tfknot_connectors.revisions.reach import FilesRead, reach_of_files
from tfknot_connectors.revisions.site import RepositoryRevision, parse
from tfknot_connectors.terragrunt.configs import (
    UNIT_FILE,
    Config,
    UnitContext,
    not_worked_out,
)
from tfknot_connectors.terragrunt.failures import Claim, failures_of
from tfknot_connectors.terragrunt.writing import as_arguments, as_hcl

ANY_INPUT = "*"
_LONGEST_PATH = 1000
_ROLE_SETTINGS = ("iam_role", "iam_assume_role_session_name", "iam_web_identity_token")
_LITERALS = {
    "terraform": ("required_version",),
    "provider": ("alias", "version"),
    "module": ("source", "version"),
    "variable": ("default",),
}
_GenerateBlocks = dict[str, tuple[Value, str | None]]
"""The settings of each by its label, and what can be read of its contents."""


class Generated(NamedTuple):
    """A file that Terragrunt writes into a unit's working folder."""

    data: bytes
    gives_way: bool
    """To a file of the same name."""


@dataclass(frozen=True, repr=False)
class TerragruntUnit:
    """What a unit's files come to, but for its inputs."""

    module_folder: str
    """The source where that is in the repository, and otherwise the unit's own folder."""
    remote_source: str | None
    remote_state: BackendBlock | None
    generated: dict[str, Generated]
    unseen_files: tuple[str, ...]
    """The labels of the `generate` blocks that cannot be worked out."""
    arguments: Variables
    """From `extra_arguments`. Its files are paths from the top of the repository."""
    dependencies: dict[str, str]
    """The folder of each `dependency` block, by its label."""
    required_outputs: dict[str, tuple[str, ...]]
    """Those without which the unit cannot be planned, by the label of their `dependency` block."""
    engine: str | None
    """By `terraform_binary`."""
    role: dict[str, Value]
    """`iam_role` and the settings that go with it."""
    reach: FilesRead = field(default_factory=FilesRead)
    """Of Terragrunt's own reading."""
    folders_above: frozenset[tuple[str, str]] = frozenset()
    """Each input that names a folder above the unit, with that folder. A generated file that does has no name."""
    failures: tuple[Diagnostic, ...] = ()
    """The expressions at which Terragrunt stops."""
    claims: tuple[Claim, ...] = ()
    copies_all: bool = True
    """False where `exclude_from_copy` keeps some files out of the working folder."""


def read_unit(site: RepositoryRevision, folder: str) -> TerragruntUnit:
    """No dependency's outputs go into it, since generated files are written to disk."""
    watching = Watching(site.files)
    try:
        config = _open(replace(site, files=watching, outputs=None), folder)
        module_folder, remote_source = _source(config, site, folder)
        generates = _generate_blocks(config)
        generated, unseen_files = _generated(generates, config, site)
        blocks, remote_state = config.blocks("dependency").items(), config.setting("remote_state")
        unit = TerragruntUnit(
            module_folder=module_folder,
            remote_source=remote_source,
            remote_state=_backend(config.seen(remote_state)),
            generated=generated,
            unseen_files=unseen_files,
            arguments=_arguments(config),
            dependencies={name: path for name, (each, block) in blocks if (path := each.dependency_folder(block))},
            required_outputs={name: each.required_outputs(block) for name, (each, block) in blocks},
            engine=_engine(config),
            role={name: value for name in _ROLE_SETTINGS if (value := config.seen(config.setting(name)))},
            claims=tuple(_claims(generates, remote_state, config)),
            copies_all=not any("exclude_from_copy" in block.attributes for _, block in _terraform_blocks(config)),
        )
        quoted = tuple(text for file in generated.values() for text in to_text(file.data).split('"')[1::2])
        inputs = given if isinstance(given := config.inputs(), dict) else {}
        paths = set(_paths_among({**inputs, "": quoted}, config, site))
        config.evaluate_locals()
        failures = tuple(failures_of(config.reading))
    except RecursionError:
        raise LimitError(f"{join(folder, UNIT_FILE)} is nested too deeply") from None
    claimed = (join(module_folder, claim.path) for claim in unit.claims if claim.if_exists != "overwrite")
    reach = reach_of_files(site.files, {*watching.asked, *unit.arguments.named_files, *claimed})
    # A folder above holds all the other units, so it counts only as far as the module makes use of it.
    above = frozenset((name, path) for name, path in paths if path in parents(folder))
    data = frozenset(path for _, path in paths - above) | watching.walked
    return replace(unit, reach=reach | FilesRead(data=data), folders_above=above, failures=failures)


def _paths_among(values: dict[str, Value], config: Config, site: RepositoryRevision) -> Iterator[tuple[str, str]]:
    """The files and folders that they name, each with the name of its value."""
    for name, value in values.items():
        for path in {config.in_repository(text) for text in set(strings_in(value)) if len(text) <= _LONGEST_PATH}:
            if path and (real := site.files.resolve(path)) and any(site.files.under(real)):
                yield name, real


def read_inputs(site: RepositoryRevision, folder: str, declared: Iterable[str] = (ANY_INPUT,)) -> Variables:
    """Where not even their names can be seen, any of the `declared` variables may be among them."""
    config = _open(site, folder)
    given = config.inputs() or {}
    inputs = config.seen(given)
    if isinstance(inputs, Unseen):
        inputs = {name: derived("index", inputs, name) for name in declared}
    if not isinstance(inputs, dict):
        raise InputError(f"{join(folder, UNIT_FILE)}: its inputs must be a map")
    known = {name: value for name, value in inputs.items() if is_known(value) and value is not None}
    return Variables(
        environment={f"TF_VAR_{name}": _as_text(value) for name, value in known.items()},
        values={name: value for name, value in inputs.items() if name not in known},
        # Terragrunt renders decrypted secrets and sensitive outputs like any other value.
        sensitive=frozenset(name for name in known if not (isinstance(given, dict) and is_known(given[name]))),
    )


def with_rendered(site: RepositoryRevision, folder: str, data: bytes) -> RepositoryRevision:
    """With what the output of `terragrunt render --json` tells of a unit's unseen values, by their fingerprints.

    The base shares the fingerprints of all that the change leaves alone, so one rendering serves both.
    """
    try:
        rendered = from_json(json.loads(to_text(data)))
    except (ValueError, RecursionError, EvaluationError):
        rendered = None
    if not isinstance(rendered, dict) or "terraform_binary" not in rendered:
        raise InputError("--rendered takes the output of `terragrunt render --json`, and this file is something else")
    try:
        _ = _open(site, folder).includes
    except UnseenUnitError:
        in_its_place = MemoryTree({join(folder, UNIT_FILE): _rendered_unit(rendered).encode(errors="replace")})
        site = replace(site, files=Overlay(in_its_place, site.files, ["."]))
    config = _open(replace(site, outputs=None), folder)
    extra = {"".join(block.labels): evaluated(each.scope, block) for each, block in _extra_arguments(config)}
    own: dict[str, Value] = {name: config.setting(name) for name in ("remote_state", *_ROLE_SETTINGS)}
    own["terraform"] = {"source": _given_source(config), "extra_arguments": dict(extra)}
    own["generate"] = {name: settings for name, (settings, _) in _generate_blocks(config).items()}
    own["inputs"] = _open(site, folder).inputs()
    return replace(site, rendered=dict(_paired(own, rendered)))


def _rendered_unit(rendered: dict[str, Value]) -> str:
    """A unit's file with all that it includes. Its inputs stay unseen here, so that they count as sensitive."""
    terraform = given if isinstance(given := rendered.get("terraform"), dict) else {}
    extra = given if isinstance(given := terraform.get("extra_arguments"), dict) else {}
    blocks = "".join(
        f"extra_arguments {as_hcl(label)} {{\n{as_arguments(settings)}}}\n"
        for label, settings in extra.items()
        if isinstance(settings, dict)
    )
    names = ("remote_state", "generate", "terraform_binary", *_ROLE_SETTINGS)
    return (
        f"terraform {{\nsource = {as_hcl(terraform.get('source'))}\n{blocks}}}\n"
        f'inputs = {UNSEEN_VALUE}("inputs")\n{as_arguments({name: rendered.get(name) for name in names})}'
    )


def _paired(own: Value, rendered: Value) -> Iterator[tuple[bytes, Value]]:
    if isinstance(own, Unseen):
        yield own.fingerprint, rendered
    elif isinstance(own, dict) and isinstance(rendered, dict):
        for name in own.keys() & rendered.keys():
            yield from _paired(own[name], rendered[name])
    elif isinstance(own, tuple) and isinstance(rendered, tuple) and len(own) == len(rendered):
        for pair in zip(own, rendered, strict=True):
            yield from _paired(*pair)


def _engine(config: Config) -> str | None:
    binary = config.setting("terraform_binary")
    name = posixpath.basename(binary).removesuffix(".exe") if isinstance(binary, str) else ""
    return name if name in ("terraform", "tofu") else None


def _as_text(value: Value) -> str:
    """As Terragrunt puts it in the engine's environment."""
    if isinstance(value, str):
        return value
    return json.dumps(to_json(value), ensure_ascii=False, separators=(",", ":")).replace("${", "$${")


def _open(site: RepositoryRevision, folder: str) -> Config:
    if not (config := UnitContext(site, folder).open(path := join(folder, UNIT_FILE))):
        raise InputError(f"{path} is a link that leads out of the repository")
    return config


def _terraform_blocks(config: Config) -> list[tuple[Config, Body]]:
    return [(each, block) for each, _ in config.layers for block in each.body.children("terraform")]


def _given_source(config: Config) -> Value:
    given = (each.argument(block, "source") for each, block in _terraform_blocks(config))
    return next(reversed([each for each in given if each is not None]), ".")


def _source(config: Config, site: RepositoryRevision, folder: str) -> tuple[str, str | None]:
    source = config.seen(_given_source(config))
    if not isinstance(source, str):
        raise not_worked_out(f"{config.path}: its source", source)
    if config.is_remote(source):
        return folder, source
    if path := config.in_repository(join(*split_folder(source))):
        return site.files.resolve(path) or folder, None
    raise UnseenUnitError(
        f"{config.path}: its source is a folder outside the repository, where tfknot does not read. "
        "Name it by a git URL, or move it into the repository"
    )


def _backend(settings: Value) -> BackendBlock | None:
    if settings is None:
        return None
    kind, arguments = (settings.get("backend"), settings.get("config")) if isinstance(settings, dict) else (None, None)
    # With a name that no backend has, it locates no state, and the user is asked for it.
    if not isinstance(kind, str) or not isinstance(arguments, dict | None):
        return BackendBlock("")
    return BackendBlock(kind, arguments or {})


def _generate_blocks(config: Config) -> _GenerateBlocks:
    found: _GenerateBlocks = {}
    for each, _ in config.layers:
        as_argument = each.argument(each.body, "generate")
        if isinstance(as_argument, dict):
            found |= {name: (settings, None) for name, settings in as_argument.items()}
        elif as_argument is not None:
            found["*"] = as_argument, None
        for block in each.body.children("generate"):
            found["".join(block.labels)] = evaluated(each.scope, block), _with_holes(each, block)
    return found


def _claims(blocks: _GenerateBlocks, remote_state: Value, config: Config) -> Iterator[Claim]:
    backend = remote_state.get("generate") if isinstance(remote_state, dict) else None
    labelled = [(f"`generate {label}`", given) for label, (given, _) in blocks.items()]
    for label, given in (*labelled, ("the `generate` of `remote_state`", backend)):
        settings = seen if isinstance(seen := config.seen(given), dict) else {}
        if isinstance(path := settings.get("path"), str) and (disable := settings.get("disable")) is not True:
            yield Claim(label, join(path), settings.get("if_exists") if is_known(disable) else disable)


def _generated(
    blocks: _GenerateBlocks, config: Config, site: RepositoryRevision
) -> tuple[dict[str, Generated], tuple[str, ...]]:
    """The files by their paths, and the labels of those that cannot be worked out."""
    files, unseen_files = {}, []
    for name, (given, with_holes) in blocks.items():
        settings = seen if isinstance(seen := config.seen(given), dict) else {}
        if settings.get("disable") is True:
            continue
        path, text = settings.get("path"), settings.get("contents")
        if isinstance(path, str) and not isinstance(text, str) and with_holes and _holes_fit(with_holes, path, site):
            text = with_holes
        if isinstance(path, str) and isinstance(text, str):
            files[join(path)] = Generated(text.encode(errors="replace"), settings.get("if_exists") == "skip")
        else:
            unseen_files.append(name)
    return files, tuple(unseen_files)


def _holes_fit(text: str, path: str, site: RepositoryRevision) -> bool:
    """A hole is a call inside a string, so it cannot stand for whole blocks, nor where the engine takes no call."""
    if not (is_configuration_file(posixpath.basename(path)) or is_variable_file(path)):
        return True
    try:
        body = parse(text.encode(errors="replace"), path, site.limits)
    except InputError:
        return False
    return not any(calls(attribute, [UNSEEN_VALUE]) for attribute in _literal_arguments(body))


def _literal_arguments(body: Body) -> Iterator[Attribute]:
    for block in body.blocks:
        yield from (block.attributes[name] for name in _LITERALS.get(block.type, ()) if name in block.attributes)
        for providers in block.children("required_providers"):
            yield from providers.attributes.values()


def _with_holes(config: Config, block: Body) -> str | None:
    """An unseen part becomes a call that the prediction cannot see through either, and the rest stays readable."""
    whole, attribute = config.argument(block, "contents"), block.attributes.get("contents")
    if not (isinstance(whole, Unseen) and attribute and isinstance(attribute.expression, Template)):
        return None
    try:
        parts = [convert(config.scope.evaluate(part, {}), STRING) for part in attribute.expression.parts]
    except EvaluationError:
        return None
    return "".join(part if isinstance(part, str) else f"${{{as_hcl(part)}}}" for part in parts)


def _arguments(config: Config) -> Variables:
    words: list[str] = []
    optional: set[str] = set()
    environment: dict[str, str] = {}
    is_unseen = False
    for each, block in _extra_arguments(config):
        given = {name: config.seen(value) for name, value in evaluated(each.scope, block).items()}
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
    options = plan_options_in(words)
    required = (value for name, value in options if name == "var-file" and value not in optional)
    if is_unseen or not all(map(config.in_repository, required)):
        options += ((UNSEEN_OPTION, ""),)
    return Variables(options=options, environment=environment).with_files_at(config.in_repository)


def _words(arguments: Value) -> Iterator[str]:
    """An unseen word is left out, and so is the option that would otherwise take the next word for its value."""
    words = arguments if isinstance(arguments, tuple) else ()
    for word, following in zip_longest(words, words[1:]):
        if isinstance(word, str) and (is_known(following) or word.lstrip("-") not in ("var", "var-file")):
            yield word


def _extra_arguments(config: Config) -> list[tuple[Config, Body]]:
    """Under any merge strategy, a block replaces an included one of the same name, and takes its place in the order."""
    merged: list[tuple[Config, Body]] = []
    for depth, (each, outer) in enumerate(_terraform_blocks(config)):
        for block in outer.children("extra_arguments"):
            names = [earlier.labels for _, earlier in merged]
            if depth and block.labels in names:
                merged[names.index(block.labels)] = each, block
            else:
                merged.append((each, block))
    return merged


def _texts(value: Value) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, tuple) else []
