"""Decides from its content what an input is, and reads it."""

import dataclasses
import io
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from msgspec.structs import replace

from tfknot.engine import Engine
from tfknot.errors import EncryptedError, InputError, InvalidSyntaxError, LimitError, NotAnArtifactError
from tfknot.model import Artifact, Configuration, Diagnostic
from tfknot.options import MIB, Checkout, Keys, Limits, ModuleFinder, Variables
from tfknot.readers import lookalikes
from tfknot.readers.archives import Unpacker, is_archive, is_compressed
from tfknot.readers.hidden_keys import without_secret_keys
from tfknot.readers.json_document import read_json
from tfknot.readers.origin import with_sign_from
from tfknot.readers.secrets import marked_in_state, packed_values
from tfknot.text import to_utf8

# The readers of plans, configuration and encryption are imported on use: a state needs none of their libraries.
if TYPE_CHECKING:
    from tfknot.readers.configuration.installed import WorkingDirectory
    from tfknot.readers.configuration.loader import LoadedConfiguration

_OPENS_OBJECT = re.compile(rb"\s*\{")
_ARTIFACT_KEY = re.compile(
    rb'"(terraform_version|format_version|lineage|serial|modules|encrypted_data|meta|resources|outputs|'
    rb'planned_values|resource_changes|prior_state|configuration|check_results|checks|applyable)"\s*:'
)
_HCL_BLOCK = re.compile(
    rb"^[ \t]*(resource|data|module|provider|variable|output|locals|terraform)\b[^=\n]*\{", re.MULTILINE
)
# GitHub's setup-terraform wraps the engine, and adds lines of its own around what is redirected to a file.
_WRAPPED_JSON = re.compile(rb"\[command\][^\n]*+\n(\{.*?)(?:\n::|\Z)", re.DOTALL)
_LOCAL_SOURCE = re.compile(rb'\bsource"?\s*[=:]\s*"(\.\.?/[^"\n]*)"')
_PREFERENCE = ("plan", "plan-json", "state", "state-json")


@dataclass(frozen=True, repr=False)
class OpenedInput:
    """An artifact, and beside it the values that a prediction needs. It lives no longer than one job."""

    artifact: Artifact
    state_text: bytes | None = None
    """The JSON of a state file."""
    loaded: "LoadedConfiguration | None" = None
    folder: Path | None = None
    """Where the root module is on disk."""
    variables: Variables = Variables()
    plan_variables: Mapping[str, bytes] = field(default_factory=dict)
    """The root variables that a binary plan was made with, in msgpack."""
    unparsed: InvalidSyntaxError | None = None
    """Why a proposed configuration has no modules."""

    def with_loaded(self, loaded: "LoadedConfiguration") -> "OpenedInput":
        artifact = replace(self.artifact, configuration=loaded.configuration)
        return dataclasses.replace(self, artifact=artifact, loaded=loaded)


def could_be_artifact(head: bytes) -> bool:
    """Judge from the first few kilobytes whether an object may be a state or a plan."""
    if is_compressed(head) or is_archive(head):
        return True
    text = _text_of(head)
    return bool(_OPENS_OBJECT.match(text) and _ARTIFACT_KEY.search(text))


def open_input(
    source: bytes | Path | str | Checkout,
    *,
    limits: Limits = Limits(),
    keys: Keys = Keys(),
    engine: Engine | None = None,
    lender: OpenedInput | None = None,
    name: str = "",
    as_configuration: bool = False,
) -> OpenedInput:
    """As `tfknot.read`, but with the values. A configuration borrows the modules that it lacks from `lender`.

    `name` is that of the file that the bytes came from. With `as_configuration`, an archive of a root module is
    read like its folder, whatever plans and states lie in it.
    """
    reader = _Reader(limits, keys, engine, lender, as_configuration)
    try:
        if isinstance(source, bytes):
            return reader.read_named(name, source)
        return reader.read_path(source if isinstance(source, Checkout) else Checkout(Path(source)))
    except RecursionError:
        raise LimitError("the input is nested too deeply") from None


def open_proposed(source: bytes | Path | str | Checkout, **options: Any) -> OpenedInput:
    """As `open_input`, for the configuration that a change proposes. If it does not parse, that is its one refusal."""
    options["as_configuration"] = True
    try:
        return open_input(source, **options)
    except InvalidSyntaxError as error:
        refusal = Diagnostic.of("invalid-syntax", "", (error.file, error.line), reason=error.problem)
        refused = Artifact("configuration", Engine(assumed=True), configuration=Configuration(refusals=(refusal,)))
        return OpenedInput(refused, unparsed=error)


def read_file(path: Path, limits: Limits) -> bytes:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            if size > limits.size:
                raise _too_large(limits)
            # A pipe has no size.
            return file.read() if size else read_stream(file, limits)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, limits: Limits) -> bytes:
    gathered = io.BytesIO()
    while chunk := stream.read(MIB):
        gathered.write(chunk)
        if gathered.tell() > limits.size:
            raise _too_large(limits)
    return gathered.getvalue()


def _text_of(data: bytes) -> bytes:
    text = to_utf8(data)
    return wrapped[1] if (wrapped := _WRAPPED_JSON.match(text)) else text


def _too_large(limits: Limits) -> LimitError:
    return LimitError(f"the input is larger than the limit of {limits.size:,} bytes")


class _Reader:
    def __init__(
        self, limits: Limits, keys: Keys, engine: Engine | None, lender: OpenedInput | None, as_configuration: bool
    ) -> None:
        self._as_configuration = as_configuration
        self._lender = lender.loaded if lender else None
        self._limits = limits
        self._keys = keys
        self._engine = engine
        self._unpacker = Unpacker(limits)
        self._lone_file = "input.tf"
        """What to call a configuration file that comes without its folder."""

    def read_path(self, checkout: Checkout) -> OpenedInput:
        path = Path(checkout.root)
        try:
            if path.is_dir():
                from tfknot.readers.configuration.installed import WorkingDirectory

                opened = self._read_tree(WorkingDirectory.on_disk(checkout, self._limits), checkout.modules)
                return OpenedInput(opened.artifact, loaded=opened.loaded, folder=path, variables=checkout.variables)
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        return self.read_named(path.name, read_file(path, self._limits))

    def read_named(self, name: str, data: bytes) -> OpenedInput:
        if name.endswith((".tf", ".tofu")) and not name.startswith((".", "#")) and "/" not in name:
            self._lone_file = name
        if len(data) > self._limits.size:
            raise _too_large(self._limits)
        return self.read(data, 0)

    def read(self, data: bytes, depth: int) -> OpenedInput:
        if depth > self._limits.archive_depth:
            raise LimitError(f"archives are nested deeper than the limit of {self._limits.archive_depth}")
        if is_compressed(data):
            return self.read(self._unpacker.decompress(data), depth + 1)
        if is_archive(data):
            return self._read_members(self._unpacker.members(data), depth + 1)
        text = _text_of(data)
        return self._read_json(text, depth) if _OPENS_OBJECT.match(text) else self._read_other(text)

    def _read_json(self, text: bytes, depth: int) -> OpenedInput:
        try:
            artifact = read_json(text, self._limits)
        except EncryptedError:
            from tfknot.readers.encryption import decrypt

            plain = self.read(decrypt(text, self._keys), depth + 1)
            artifact = replace(plain.artifact, engine=Engine("opentofu", plain.artifact.engine.version))
            return OpenedInput(artifact, plain.state_text, plain.loaded, plan_variables=plain.plan_variables)
        return OpenedInput(artifact, text if artifact.kind == "state" else None)

    def _read_other(self, text: bytes) -> OpenedInput:
        if not text.strip():
            raise NotAnArtifactError("the input is empty")
        sample = text if len(text) < 2**17 else text[: 2**16] + text[-(2**16) :]
        if lookalike := lookalikes.describe(sample):
            raise lookalike
        if not _HCL_BLOCK.search(sample):
            raise NotAnArtifactError("this is not a state, a plan or a configuration")
        return self._read_files({self._lone_file: text})

    def _read_files(self, files: dict[str, bytes], root: str = "") -> OpenedInput:
        from tfknot.readers.configuration.installed import WorkingDirectory
        from tfknot.readers.configuration.trees import MemoryTree

        return self._read_tree(WorkingDirectory(MemoryTree(files, root)))

    def _read_tree(self, directory: "WorkingDirectory", finder: ModuleFinder | None = None) -> OpenedInput:
        from tfknot.readers.configuration.installed import ModuleLocator
        from tfknot.readers.configuration.loader import engine_of, read_tree

        tofu_files = self._engine is None or self._engine.behaviour.reads_tofu_files
        locator = ModuleLocator(directory, self._limits, finder, self._lender.locator if self._lender else None)
        loaded = read_tree(locator, self._limits, tofu_files=tofu_files, lender=self._lender)
        engine = self._engine or engine_of(loaded, directory)
        return OpenedInput(Artifact("configuration", engine, configuration=loaded.configuration), loaded=loaded)

    def _read_members(self, files: dict[str, bytes], depth: int) -> OpenedInput:
        from tfknot.readers.configuration.loader import is_configuration_file, read_snapshot, sensitive_variables
        from tfknot.readers.plan.binary import read_binary_plan, read_variables

        own = [name for name in files if not {".terraform", ".git", "__MACOSX"} & set(name.split("/"))]
        sources = {name for name in own if is_configuration_file(posixpath.basename(name))}
        is_working_folder = any(not name.startswith("tfconfig/") for name in sources)
        if "tfplan" in files and not is_working_folder and not could_be_artifact(files["tfplan"][:4096]):
            snapshot = read_snapshot(files, self._limits)
            configuration = snapshot.configuration if snapshot else None
            artifact = read_binary_plan(files, configuration, self._limits)
            variables = read_variables(files)
            sensitive = sensitive_variables(snapshot) & variables.keys()
            marked = chain(marked_in_state(files["tfstate"]), packed_values(variables[name] for name in sensitive))
            return OpenedInput(without_secret_keys(artifact, marked), loaded=snapshot, plan_variables=variables)
        if not sources:
            found = self._artifacts_among({name: files[name] for name in own}, depth)
            if picked := _pick(found, (*_PREFERENCE, "configuration")):
                return picked
            raise NotAnArtifactError("the archive holds no state, plan or .tf file")
        folder = _root_folder(files, sources)
        root = self._read_files(files, folder)
        if self._as_configuration:
            return root
        # What lies in another module's folder, such as an example's state, is not the root module's.
        elsewhere = {posixpath.dirname(name) for name in sources} - {folder}
        beside = {name: files[name] for name in own if name not in sources and posixpath.dirname(name) not in elsewhere}
        return _with_plan_or_state(root, self._artifacts_among(beside, depth))

    def _artifacts_among(self, files: dict[str, bytes], depth: int) -> dict[str, OpenedInput]:
        found: dict[str, OpenedInput] = {}
        failure = None
        for name, data in files.items():
            if could_be_artifact(data[:4096]) and not name.endswith(".backup"):
                try:
                    found[name] = self.read(data, depth)
                except LimitError:
                    raise
                except NotAnArtifactError:
                    continue
                except InputError as error:
                    failure = type(error)(f"{name}: {error}")
        if failure and not any(opened.artifact.kind in _PREFERENCE for opened in found.values()):
            raise failure
        return found


def _pick(found: Mapping[str, OpenedInput], kinds: tuple[str, ...]) -> OpenedInput | None:
    """The only one of the first kind that is there."""
    for kind in kinds:
        names = sorted(name for name, opened in found.items() if opened.artifact.kind == kind)
        if len(names) > 1:
            raise InputError(f"the archive holds more than one {kind} ({', '.join(names[:3])}): supply one")
        if names:
            return found[names[0]]
    return None


def _with_plan_or_state(root: OpenedInput, found: Mapping[str, OpenedInput]) -> OpenedInput:
    """A working folder keeps the plans of earlier runs. One stands for the folder only if it is that folder's plan."""
    assert root.loaded and root.loaded.tree
    states = [opened for opened in found.values() if opened.artifact.kind == "state"]
    plans = {name: each for name, each in found.items() if each.artifact.plan and not _is_leftover(each, root, states)}
    if plan := _pick(plans, _PREFERENCE):
        if not plan.loaded or any(name.endswith((".tfvars", ".tfvars.json")) for name in root.loaded.tree.names(".")):
            raise InputError(
                f"the archive holds a configuration and the plan {min(plans)}, which may be left from an earlier run: "
                "give the plan by itself, or pack the folder without it"
            )
        return plan
    if state := _pick(found, ("state", "state-json")):
        engine = with_sign_from(state.artifact.engine, root.artifact.engine)
        artifact = replace(state.artifact, engine=engine, configuration=root.artifact.configuration)
        return OpenedInput(artifact, state.state_text, root.loaded)
    return root


def _is_leftover(plan: OpenedInput, root: OpenedInput, states: list[OpenedInput]) -> bool:
    """The state has been written, or the configuration edited, since the plan was made."""
    if plan.loaded is None or root.loaded is None:
        return False
    planned = {path: module.files for path, module in plan.loaded.modules.items()}
    is_edited = any(planned.get(path) != module.files for path, module in root.loaded.modules.items())
    return is_edited or any(_serial(state) > _serial(plan) for state in states)


def _serial(opened: OpenedInput) -> int:
    return (opened.artifact.state.serial if opened.artifact.state else None) or 0


def _root_folder(files: dict[str, bytes], sources: set[str]) -> str:
    """The uppermost folder that no other one calls. The top of the archive counts even if its examples call it."""
    called = {
        posixpath.normpath(posixpath.join(posixpath.dirname(name), path.decode(errors="replace")))
        for name in sources
        for path in _LOCAL_SOURCE.findall(files[name])
    }
    folders = {posixpath.dirname(name) for name in sources}
    folders = {folder for folder in folders if folder not in called and "modules" not in folder.split("/")} or folders
    least = min(len(Path(folder).parts) for folder in folders)
    roots = sorted(folder for folder in folders if len(Path(folder).parts) == least)
    if len(roots) > 1:
        raise InputError(f"the archive holds more than one root module ({', '.join(roots[:3])}): pack only one")
    return roots[0]
