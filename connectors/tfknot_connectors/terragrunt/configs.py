"""One file of Terragrunt's, evaluated on demand, with those of Terragrunt's functions that depend on the file."""

import json
import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tfknot.errors import InputError, LimitError
from tfknot.hcl.syntax import Body
from tfknot.lang.bodies import evaluated
from tfknot.lang.conversion import to_json
from tfknot.lang.errors import EvaluationError, OutOfReach
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import OpenObject, Unseen, UnseenCause, Value, causes_of, derived, is_known, unseen
from tfknot.options import ModuleFinder
from tfknot.planning.prediction.file_reads import digest_of, strings_in
from tfknot.planning.prediction.files import RepositoryFiles
from tfknot.readers.configuration.output_uses import required_references
from tfknot.readers.configuration.parsing import parse_values
from tfknot_connectors.errors import UnseenUnitError
from tfknot_connectors.git.files import folder_of, join, parents
from tfknot_connectors.modules.addresses import UNIT_SOURCE, split_folder
from tfknot_connectors.revisions.site import RepositoryRevision, parse
from tfknot_connectors.terragrunt.functions import FUNCTIONS_OF_ANY_FILE, guarded, not_run

UNIT_FILE = "terragrunt.hcl"
STACK_FILE = "terragrunt.stack.hcl"
VALUES_FILE = "terragrunt.values.hcl"
_USE_RENDERED = "Save the output of `terragrunt render --json`, and pass it to `tfknot preview` with --rendered"
MOST_CONFIGS = 200
_ASSUMED = unseen(UnseenCause("terragrunt", "an assumed value"))


def not_worked_out(what: str, value: Value) -> UnseenUnitError:
    because = "".join(f", as it needs {cause.name}" for cause in sorted(causes_of(value))[:1])
    return UnseenUnitError(f"{what} cannot be worked out{because}. {_USE_RENDERED}")


class UnitContext:
    """What all the files of one unit share."""

    def __init__(self, site: RepositoryRevision, unit: str, *, is_cautious: bool = False) -> None:
        self.site = site
        self.unit = unit
        self.is_cautious = is_cautious
        """All is unseen that can be otherwise where Terragrunt runs, so that what still fails does so for certain."""
        self.configs: list[Config] = []
        self._opened = 0

    def open(self, path: str, child: "Config | None" = None) -> "Config | None":
        self._opened += 1
        if self._opened > MOST_CONFIGS:
            raise LimitError(f"{self.unit} reads over {MOST_CONFIGS} Terragrunt files: does one read itself?")
        if (data := self.site.files.read(path)) is None:
            return None
        self.configs.append(Config(self, path, parse(data, path, self.site.limits), child))
        return self.configs[-1]


class _CautiousFiles(RepositoryFiles):
    """Takes no file for missing, since a step before Terragrunt may make it."""

    def read(self, path: str) -> bytes | None:
        if (data := super().read(path)) is None:
            raise OutOfReach
        return data


class Config:
    """One of Terragrunt's files, whose values are worked out as they are asked for."""

    def __init__(self, reading: UnitContext, path: str, body: Body, child: "Config | None" = None) -> None:
        """`child` is the one that includes this."""
        self.reading, self._site, self._child = reading, reading.site, child
        self.path, self.body = path, body
        self._own_folder = folder_of(path)
        self._folder: str = child._folder if child else self._own_folder
        self._files = self._site.files_from(self._folder)
        self.scope = Scope(self._site.environment_in(self._own_folder, self._functions()), self._resolve)
        if reading.is_cautious:
            files, top = self._site.files, self._site.top
            self.scope.environment.files = _CautiousFiles(
                files, join(top, self._own_folder), self._site.limits, top=top
            )
        self._values: dict[tuple[str, ...], Value] = {}
        self._pending: list[tuple[str, ...]] = []
        self.locals = {name: each for block in body.children("locals") for name, each in block.attributes.items()}

    @cached_property
    def includes(self) -> list[tuple[Body, "Config"]]:
        """Terragrunt allows one level."""
        found = []
        for block in self.body.children("include") if not self._child else ():
            # Its path is worked out before anything else is known.
            bare = Config(self.reading, self.path, Body(self.body.type, (), self.path, 0))
            given, place = bare.argument(block, "path"), f"{self.path}, line {block.line}"
            if not isinstance(given, str):
                raise not_worked_out(f"{place}: the path to include", given)
            if not (path := bare.in_repository(given)):
                raise UnseenUnitError(f"{place}: the file to include is outside the repository. {_USE_RENDERED}")
            if not (included := self.reading.open(path, self)):
                # The path is not repeated, since it may hold a secret of the environment.
                raise InputError(f"{place}: the file to include does not exist")
            found.append((block, included))
        return found

    @cached_property
    def layers(self) -> list[tuple["Config", bool]]:
        """What it is merged from, itself last, each with whether it goes into the next one deeply."""
        strategies = [(config, self.argument(block, "merge_strategy")) for block, config in self.includes]
        return [*((config, how == "deep") for config, how in strategies if how != "no_merge"), (self, False)]

    def argument(self, body: Body, name: str) -> Value:
        return self.scope.attempt(body.attributes[name], {}) if name in body.attributes else None

    def in_repository(self, path: str) -> str | None:
        """From the top of the repository; None if it leads elsewhere."""
        with suppress(OutOfReach):
            return self._inside(path)
        return None

    def is_remote(self, source: str) -> bool:
        package, inner = split_folder(source)
        is_folder = source.startswith((".", "/")) or self._site.files.names(join(self._folder, package, inner))
        return ":" in package or not is_folder

    def _inside(self, path: Value) -> str:
        if ".tfstate" in _text(path):
            raise OutOfReach
        return self._files.inside(_text(path))

    def section(self, name: str) -> Value:
        """One that can be written as a block or as an argument."""
        blocks = self.body.children(name)
        return evaluated(self.scope, blocks[-1]) if blocks else self.argument(self.body, name)

    def merged(self, name: str, combine: Callable[[Value, Value], Value]) -> Value:
        result: Value = None
        is_deep = any(deep for _, deep in self.layers)
        for config, _ in self.layers:
            if (own := config.section(name)) is not None:
                result = own if result is None else _deep_merge(result, own) if is_deep else combine(result, own)
        return result

    def inputs(self) -> Value:
        return self.merged("inputs", _shallow_merge)

    def setting(self, name: str) -> Value:
        return self.merged(name, lambda _, over: over)

    def seen(self, value: Value) -> Value:
        """With what `terragrunt render` gave in place of its unseen parts."""
        if isinstance(value, Unseen):
            return self._site.rendered.get(value.fingerprint, value)
        if not self._site.rendered or is_known(value):
            return value
        if isinstance(value, dict):
            return {name: self.seen(item) for name, item in value.items()}
        return tuple(map(self.seen, value)) if isinstance(value, tuple) else value

    def blocks(self, kind: str) -> dict[str, tuple["Config", Body]]:
        """By label. A unit's own take the place of those that it includes."""
        layers = (self._child or self).layers
        return {"".join(block.labels): (each, block) for each, _ in layers for block in each.body.children(kind)}

    def dependency_folder(self, block: Body) -> str | None:
        path = self.in_repository(given) if isinstance(given := self.argument(block, "config_path"), str) else None
        return folder_of(path) if path and path.endswith(".hcl") else path

    def _resolve(self, names: tuple[str, ...]) -> Value:
        if names in self._pending:
            if all(kind == "local" for kind, *_ in self._pending[self._pending.index(names) :]):
                raise EvaluationError(f"{'.'.join(names)} refers to itself")
            # Terragrunt reads includes and dependencies in stages, and may never meet this circle.
            return unseen(UnseenCause("expression", ".".join(names)), self.path)
        if names not in self._values:
            self._pending.append(names)
            try:
                self._values[names] = self._compute(names[0], names[-1])
            finally:
                self._pending.pop()
        return self._values[names]

    def _compute(self, kind: str, name: str) -> Value:
        if kind == "local" and name in self.locals:
            return self.scope.attempt(self.locals[name], {})
        if kind == name == "local":
            return self._local_values()
        if self.reading.is_cautious and (kind in ("values", "dependency", "feature") or kind == name == "include"):
            return _ASSUMED
        if kind == "values":
            if name in self._stack_values:
                return self._stack_values[name]
            if name == kind:
                return self._stack_values
        if kind == "include":
            for block, config in self.includes:
                if block.labels == (name,):
                    return config.exposed()
                if not block.labels and name in (exposed := config.exposed()):
                    return exposed[name]
                if not block.labels and self.reading.is_cautious:
                    return _ASSUMED
        if kind in ("dependency", "feature") and (found := self.blocks(kind).get(name)):
            config, block = found
            return {"value": config.argument(block, "default")} if kind == "feature" else config._dependency(block)
        raise EvaluationError(f"{kind}.{name} is not declared")

    @cached_property
    def _stack_values(self) -> dict[str, Value]:
        """Those that a stack wrote beside the file, or beside the one that includes it."""
        values = self.reading.open(join(self._folder, VALUES_FILE))
        return evaluated(self.scope, values.body) if values else {}

    def _local_values(self) -> dict[str, Value]:
        return {name: self._resolve(("local", name)) for name in self.locals}

    def evaluate_locals(self) -> None:
        """Its own and those that it includes. Terragrunt fails on any of them, used or not."""
        for config in (self, *(included for _, included in self.includes)):
            for name in config.locals:
                with suppress(UnseenUnitError):
                    config._resolve(("local", name))

    def exposed(self) -> dict[str, Value]:
        """As `include` and `read_terragrunt_config` show it."""
        dependencies = ("".join(block.labels) for block in self.body.children("dependency"))
        shown: dict[str, Value] = {
            "locals": self._local_values(),
            "inputs": self.inputs(),
            "dependency": {name: self._resolve(("dependency", name)) for name in dependencies},
            "generate": {"".join(each.labels): evaluated(self.scope, each) for each in self.body.children("generate")},
            "remote_state": self.section("remote_state"),
            "terraform": self.section("terraform"),
        }
        if self.reading.is_cautious:
            # Terragrunt shows more than this, and fills in the defaults of blocks.
            return OpenObject({name: shown[name] for name in ("locals", "inputs")}, _ASSUMED)
        return shown

    def required_outputs(self, dependency: Body) -> tuple[str, ...]:
        """Those that the unit always takes, and for which no mock stands in."""
        mocks = self.argument(dependency, "mock_outputs") if self._merges_mocks(dependency) else {}
        if self._skips_outputs(dependency) or not isinstance(mocks, dict | None):
            return ()
        start = ("dependency", "".join(dependency.labels), "outputs")
        references = (steps for layer, _ in (self._child or self).layers for steps in required_references(layer.body))
        names = (name for steps in references if steps[:3] == start for name in steps[3:4])
        return tuple(sorted({name for name in names if name and name not in (mocks or {})}))

    def _skips_outputs(self, dependency: Body) -> bool:
        return self.argument(dependency, "skip_outputs") is True or self.argument(dependency, "enabled") is False

    def _merges_mocks(self, dependency: Body) -> bool:
        strategy = self.argument(dependency, "mock_outputs_merge_strategy_with_state")
        return strategy not in (None, "no_merge") or self.argument(dependency, "mock_outputs_merge_with_state") is True

    def _dependency(self, block: Body) -> Value:
        folder, mocks = self.dependency_folder(block), self.argument(block, "mock_outputs")
        if self._skips_outputs(block):
            return {"outputs": mocks or {}}
        outputs = self._site.outputs(folder) if self._site.outputs and folder else None
        address = f"dependency.{''.join(block.labels)}.outputs"
        if outputs is None:
            return {"outputs": unseen(UnseenCause("terragrunt", address), folder)}
        is_mocked = mocks and (self._merges_mocks(block) or not outputs)
        # A change can take an output that it also adds, and that the dependency's next apply will store.
        awaited: dict[str, Value] = {
            name: unseen(UnseenCause("terragrunt", f"{address}.{name}"), folder)
            for name in self.required_outputs(block)
        }
        return {"outputs": _shallow_merge(awaited, _shallow_merge(mocks, outputs) if is_mocked else outputs)}

    def _functions(self) -> dict[str, Callable[..., Value]]:
        top = self._site.top
        functions: dict[str, Callable[..., Value]] = {
            "find_in_parent_folders": self._find_in_parent_folders,
            "get_env": self._get_env,
            "get_original_terragrunt_dir": lambda: join(top, self.reading.unit),
            "get_parent_terragrunt_dir": lambda name="": join(top, self._parent_folder(name)),
            "get_path_from_repo_root": lambda: self._folder,
            "get_path_to_repo_root": lambda: posixpath.relpath(top, join(top, self._folder)),
            "get_repo_root": lambda: top,
            "get_terragrunt_dir": lambda: join(top, self._folder),
            "path_relative_from_include": lambda name="": _relative(self._parent_folder(name), self._folder),
            "path_relative_to_include": lambda name="": _relative(self._folder, self._parent_folder(name)),
            "read_terragrunt_config": self._read_config,
            "read_tfvars_file": self._read_tfvars,
            "run_cmd": self._command_result,
            "sops_decrypt_file": self._decrypted,
        }
        return FUNCTIONS_OF_ANY_FILE | guarded(functions)

    def _command_result(self, *arguments: Value) -> Value:
        """Unseen, and the same for as long as the files are that the command names."""
        files, words = self._site.files, (word for text in strings_in(arguments) for word in text.split())
        top = self._site.files_from(".")
        paths = (path for word in words if (path := self.in_repository(word)))
        # Only what exists is asked for, since the paths are kept and a word can be a secret.
        named = (path for path in paths if posixpath.basename(path) in files.names(folder_of(path)))
        return not_run("run_cmd", *arguments, *((digest_of(path, top) or b"").hex() for path in named))

    def _decrypted(self, name: Value) -> Value:
        """Unseen, and the same for as long as the file is."""
        return unseen(
            UnseenCause("terragrunt", "the result of sops_decrypt_file"), (self._files.read(_text(name)) or b"").hex()
        )

    def _parent_folder(self, name: Value) -> str:
        if self._child or not self.includes:
            return self._own_folder
        for block, config in self.includes:
            if block.labels == (name,) or len(self.includes) == 1:
                return config._own_folder
        raise EvaluationError("with several includes, the function needs the name of one")

    def _find_in_parent_folders(self, name: Value = UNIT_FILE, *fallback: Value) -> Value:
        files = self._site.files
        for folder in parents(self._folder):
            path = join(folder, _text(name))
            if files.read(path) is not None or files.names(path) or ("." not in _text(name) and any(files.under(path))):
                return join(self._site.top, path)
        return self._without_file("find_in_parent_folders", *fallback)

    def _without_file(self, function: str, *fallback: Value) -> Value:
        if self.reading.is_cautious:
            return _ASSUMED
        if not fallback:
            raise EvaluationError(f"{function} finds no such file in the repository")
        return fallback[0]

    def _get_env(self, name: Value, *default: Value) -> Value:
        variable = _text(name)
        hidden = unseen(UnseenCause("terragrunt", f"get_env({variable})"))
        if self.reading.is_cautious:
            return hidden
        if variable in self._site.environment:
            return hidden if self._site.hides_environment else self._site.environment[variable]
        return default[0] if default else hidden

    def _read_config(self, name: Value, *default: Value) -> Value:
        path = self._inside(name)
        path = join(path, UNIT_FILE) if self._site.files.names(path) else path
        if not (config := self.reading.open(path)):
            return self._without_file("read_terragrunt_config", *default)
        exposed = config.exposed()
        if self.reading.is_cautious and (failures := config.scope.environment.failures):
            raise EvaluationError("it reads {}, where line {} fails: {}".format(*failures[0]))
        return exposed

    def _read_tfvars(self, name: Value) -> Value:
        path = self._inside(name)
        if (data := self._site.files.read(path)) is None:
            return self._without_file("read_tfvars_file")
        return json.dumps(to_json(evaluated(self.scope, parse_values(data, path, self._site.limits))))


def download(source: str, modules: ModuleFinder) -> tuple[Path, str]:
    """The package that a unit's or a stack's remote `source` names, and the module's folder in it."""
    inner = join(split_folder(source.partition("?")[0])[1] or ".")
    if inner.startswith("..") or not (found := modules(UNIT_SOURCE, source, "")):
        raise InputError("the unit's source cannot be fetched")
    # The folder of an upgrade need not have the name that the source gives it.
    package = found if inner == "." else found.parents[: inner.count("/") + 1][-1]
    return package, found.relative_to(package).as_posix()


def _text(value: Value) -> str:
    if not isinstance(value, str):
        raise EvaluationError("the argument must be a string")
    return value


def _relative(folder: str, start: str) -> str:
    return posixpath.relpath(join("/", folder), join("/", start))


def _shallow_merge(under: Value, over: Value) -> Value:
    if isinstance(under, dict) and isinstance(over, dict):
        return {**under, **over}
    # With only one side in it, an edit to the other would look like no change.
    return derived("merge", under, over) if Unseen in (type(under), type(over)) else over


def _deep_merge(under: Value, over: Value) -> Value:
    if isinstance(under, dict) and isinstance(over, dict):
        return {**under, **{name: _deep_merge(under.get(name), value) for name, value in over.items()}}
    if Unseen in (type(under), type(over)) and all(isinstance(side, Unseen | dict | tuple) for side in (under, over)):
        return derived("merge", under, over)
    return (*under, *over) if isinstance(under, tuple) and isinstance(over, tuple) else over
