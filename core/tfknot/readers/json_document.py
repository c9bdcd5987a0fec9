"""Tells the JSON artifacts apart in one pass, and hands each to its reader."""

import random
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tfknot.engine import Engine
from tfknot.errors import EncryptedError, InputError, LimitError, NotAnArtifactError
from tfknot.model import Artifact
from tfknot.options import Limits
from tfknot.readers import lookalikes
from tfknot.readers.origin import identify_engine
from tfknot.readers.state.current import StoredResource, read_state
from tfknot.readers.state.legacy import LegacyModule, read_legacy_state

_ABSENT = Raw()
_SAMPLED_BYTES = 10_000
_SHOW_JSON_KEYS = {"values", "planned_values", "resource_changes", "prior_state", "configuration", "terraform_version"}
_EVENT_STREAM = re.compile(rb'"@level"\s*:')


class _Header(Struct):
    version: Any = None
    terraform_version: Any = None
    format_version: Any = None
    lineage: Any = None
    serial: Any = None
    encrypted_data: Raw = _ABSENT
    modules: Raw = _ABSENT
    backend: Raw = _ABSENT


class _Document(_Header):
    resources: list[StoredResource] | None = None


_document = msgspec.json.Decoder(_Document)


def read_json(data: bytes, limits: Limits) -> Artifact:
    _check_density(data, limits)
    try:
        return _read(data)
    except msgspec.ValidationError as error:
        # msgspec names types and positions here, never content.
        raise InputError(f"the file is damaged: {error}") from None
    except UnicodeDecodeError:
        raise InputError("the file is not valid UTF-8: save it as UTF-8 or UTF-16") from None
    except msgspec.DecodeError as error:
        if _EVENT_STREAM.search(data, 0, 200):
            raise NotAnArtifactError(lookalikes.EVENT_STREAM) from None
        raise InputError(f"the file is cut short or is not valid JSON: {error}") from None


def _check_density(data: bytes, limits: Limits) -> None:
    """Decoded, `{}` takes fifty times its three bytes. Engines write nothing that is mostly made of such items."""
    allowed = limits.tiny_json_items
    if len(data) <= allowed:
        return
    # Counting takes about as long as decoding, so it is left out where a sample is far below the limit. The sample is
    # random, so that no file can be made to suit it.
    sample = random.Random().choices(data, k=_SAMPLED_BYTES)
    for mark, spacing in ((ord("{"), 32), (ord(","), 8)):
        if sample.count(mark) > len(sample) / spacing / 2 and data.count(mark) > allowed + len(data) // spacing:
            raise LimitError(
                f"the file has more than the limit of {allowed:,} empty or tiny items: Terraform and OpenTofu do not "
                "write such files"
            )


def _read(data: bytes) -> Artifact:
    try:
        document = _document.decode(data)
    except msgspec.ValidationError:
        if _is_state(msgspec.json.decode(data, type=_Header)):
            raise
        raise lookalikes.describe_json(set()) from None
    if document.encrypted_data:
        raise EncryptedError("OpenTofu encrypted this file")
    if _is_state(document):
        return _read_state(document, data)

    keys = set(msgspec.json.decode(data, type=dict[str, Raw]))
    if isinstance(document.format_version, str) and (keys & _SHOW_JSON_KEYS or len(keys) == 1):
        from tfknot.readers.plan.show_json import read_show_json

        return read_show_json(data)
    raise lookalikes.describe_json(keys)


def _is_state(header: _Header) -> bool:
    marks = (header.lineage, header.serial, header.terraform_version)
    is_legacy = bool(header.modules) and header.version in (1, 2, 3)
    return type(header.version) is int and (is_legacy or any(mark is not None for mark in marks))


def _read_state(document: _Document, data: bytes) -> Artifact:
    lineage = document.lineage if isinstance(document.lineage, str) else None
    serial = document.serial if type(document.serial) is int and abs(document.serial) < 2**63 else None
    if document.version == 4:
        state = read_state(document.resources or [], lineage, serial)
        engine = identify_engine(
            document.terraform_version, {item.provider for item in state.objects}, state_text=data[:100]
        )
        return Artifact("state", engine, state)
    if document.version not in (1, 2, 3):
        raise InputError("this state's format version is not one of 1 to 4, which tfknot reads")

    modules = msgspec.json.decode(document.modules or b"null", type=list[LegacyModule] | None)
    state = read_legacy_state(modules or [], lineage, serial)
    if document.backend and not state.objects:
        raise NotAnArtifactError(lookalikes.BACKEND_POINTER)
    if modules is None:
        raise InputError(f"the state is damaged: version {document.version} needs a list of modules")
    engine = Engine.of("terraform", document.terraform_version)
    return Artifact("state", engine if engine.version else Engine("terraform", "0.6"), state)
