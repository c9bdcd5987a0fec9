"""What the isolated process does with an upload. A prediction needs values, so it is made here and not in a job."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

import tfknot
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.model import Artifact, State
from tfknot.options import Keys, Limits, Thresholds
from tfknot.planning.evaluation import evaluated, validated
from tfknot.readers.cycle_log import read_cycles
from tfknot.readers.reader import OpenedInput, open_input, open_proposed
from tfknot_connectors.backends import GoneError, SourceError
from tfknot_workers.errors import FieldError, in_field
from tfknot_workers.sent_predictions import read_prediction

# Each upload starts a process, which should not wait for the libraries of the settings and the database.
if TYPE_CHECKING:
    from tfknot_connectors.backends.source import SourceSettings


@dataclass(frozen=True, repr=False)
class File:
    """An uploaded file's name and bytes."""

    name: str
    data: bytes


class Reduced(Struct, frozen=True):
    """What is left of an upload once its values are dropped."""

    kind: str
    """Of the main file: `plan`, `state` or `configuration`."""
    artifact: bytes
    report: bytes | None = None
    """Set where a state met its next configuration."""
    failure: str | None = None
    """Why they gave no report."""
    unread: str | None = None
    """Why the workspace's own state could not be had."""
    needs_predict_uploads: bool = False


@dataclass(frozen=True, repr=False)
class Reader:
    """The limits and the keys with which uploaded files are opened."""

    limits: Limits
    passphrases: tuple[str, ...]
    source: "SourceSettings | None"
    """One that has keys of its own."""

    @cached_property
    def keys(self) -> Keys:
        own = self.source.decryption_keys() if self.source else Keys()
        return Keys(passphrases=(*own.passphrases, *self.passphrases), kms_decrypt=own.kms_decrypt)

    def explain(self, log: bytes | str, engine: str | None, evidence: dict[str, Artifact | bytes]) -> bytes:
        """Returns the report's JSON. `evidence` goes by the arguments of `tfknot.explain`."""
        opened: dict[str, Any] = dict(evidence)
        for name, data in evidence.items():
            if isinstance(data, bytes):
                with in_field(name):
                    file = open_input(data, limits=self.limits, keys=self.keys, as_configuration=name == "config")
                    opened[name] = evaluated(file, self.limits).artifact
        return tfknot.explain(log, engine=engine, **opened).to_json()


def checked_prediction(data: bytes, limits: Limits) -> bytes:
    return read_prediction(data, limits).to_bytes()


def cycle_errors(log: str) -> str:
    text = "\n\n".join(f"Error: Cycle: {', '.join(map(str, nodes))}" for nodes in read_cycles(log))
    return text.encode(errors="replace").decode()


@dataclass(frozen=True, kw_only=True, repr=False)
class Upload:
    """The files of an upload, and how they are to be analysed."""

    main: File
    config: File | None
    base: File | None
    what_if: dict[str, Any]
    """As arguments of `tfknot.analyze`."""
    thresholds: Thresholds
    source: "SourceSettings | None"
    key: str | None
    """With `source`, the workspace that the upload is for."""
    may_read_state: bool
    """A configuration can make what it changes depend on a state's values, and so tell them to whoever wrote it."""
    provider_tables: Path | None = None

    def reduce(self, reader: Reader) -> Reduced:
        limits, keys = reader.limits, reader.keys
        engine = Engine.parse(self.what_if["engine"]) if self.what_if["engine"] else None
        main = open_input(self.main.data, limits=limits, keys=keys, engine=engine, name=self.main.name)
        kind = main.artifact.kind.removesuffix("-json")
        state, config = (None, main) if kind == "configuration" else (main, main if main.loaded else None)
        if self.config is not None:
            if kind != "state":
                raise FieldError("config", f"a configuration goes with a state, and the first file is a {kind}")
            config = _configuration("config", self.config, limits, engine)
        is_pair = kind != "plan" and config is not None and bool(state or self.source)
        if self.base is not None and not is_pair:
            raise FieldError(
                "base",
                "a base (the configuration last applied) needs a new configuration, and a state or a workspace",
            )
        if not (is_pair and config):
            opened = evaluated(main, limits)
            return Reduced(kind, validated(opened, opened.artifact, engine, limits).artifact.to_bytes())
        base = None if self.base is None else _configuration("base", self.base, limits, engine, config)
        if not state and not self.may_read_state:
            return Reduced(kind, _for_stored_state(main, limits), needs_predict_uploads=True)
        try:
            state = state or self._watched_state(limits, keys)
        except (SourceError, InputError) as error:
            return Reduced(kind, _for_stored_state(main, limits), unread=str(error))
        try:
            return self._predict(kind, state, config, base, limits)
        except InputError as error:
            return Reduced(kind, main.artifact.to_bytes(), failure=str(error))

    def _watched_state(self, limits: Limits, keys: Keys) -> OpenedInput:
        assert self.source and self.key
        with closing(self.source.open()) as source:
            try:
                opened = open_input(source.get(self.key, limits.size).data, limits=limits, keys=keys)
            except GoneError:
                raise InputError("it was deleted") from None
        if opened.artifact.plan or not opened.artifact.state:
            raise InputError("the object is no longer a state")
        return opened

    def _predict(
        self, kind: str, state: OpenedInput, config: OpenedInput, base: OpenedInput | None, limits: Limits
    ) -> Reduced:
        asked = self.what_if
        if state.state_text and (config.loaded or config.unparsed):
            name = self.source.split_workspace(self.key)[0] if self.source and self.key else None
            options = {"engine": asked["engine"], "limits": limits, "provider_tables": self.provider_tables}
            predictor = tfknot.Predictor(state, config, base=base, workspace=name, **options)
            report = tfknot.analyze(predictor, thresholds=self.thresholds, limits=limits, **asked)
            artifact = predictor.artifact
        else:
            report = tfknot.analyze(state, config=config, base=base, thresholds=self.thresholds, limits=limits, **asked)
            artifact = structs.replace(state.artifact, configuration=config.artifact.configuration)
        return Reduced(kind, artifact.to_bytes(), report=report.to_json())


def _for_stored_state(configuration: OpenedInput, limits: Limits) -> bytes:
    opened = evaluated(configuration, limits, state=State())
    return validated(opened, opened.artifact, None, limits).artifact.to_bytes()


def _configuration(
    field: str, file: File, limits: Limits, engine: Engine | None, lender: OpenedInput | None = None
) -> OpenedInput:
    with in_field(field):
        read = open_proposed if field == "config" else open_input
        opened = read(file.data, limits=limits, engine=engine, lender=lender, name=file.name, as_configuration=True)
        if opened.artifact.configuration is None:
            raise InputError("this is not a configuration: give a .tf file, or an archive of the root module")
    return opened
