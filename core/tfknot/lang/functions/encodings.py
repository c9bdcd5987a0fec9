"""JSON, CSV, Base64 and URLs."""

import base64
import csv
import io
import json
import re
import zlib
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from tfknot.errors import LimitError
from tfknot.hcl.scanner import composed
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.numbers import is_infinite, number_text, parse_number
from tfknot.lang.quoting import json_quote
from tfknot.lang.types import ANY, STRING, ListType, MapType, ObjectType, SetType, TupleType
from tfknot.lang.values import ListValue, Unknown, Unseen, Value, is_known, summary

_HALF_PAIR = re.compile("[\ud800-\udfff]")
_CHARACTER_SETS = {"utf-8", "utf-16le", "utf-16be", "iso-8859-1", "iso-8859-15", "windows-1252", "latin1"}
_CSV_FIELD = r'(?:"(?:[^"]|"")*+"|[^",\n]*+)'
_CSV = re.compile(rf"{_CSV_FIELD}(?:[,\n]{_CSV_FIELD})*+")


@builtin("jsonencode", ANY, returns=STRING, needs="nothing", takes_null=True, takes_environment=True)
def _jsonencode(environment: Environment, value: Value) -> Value:
    if is_known(value):
        return json_text(environment, value)
    if not summary(value).unknown:
        raise HiddenResultError
    prefix = "{" if isinstance(value, dict) else "[" if isinstance(value, tuple) else ""
    if isinstance(value, Unknown) and value.not_null:
        openers: dict[type, str] = {ListType: "[", SetType: "[", TupleType: "[", MapType: "{", ObjectType: "{"}
        prefix = '"' if value.type is STRING else openers.get(type(value.type), "")
    return Unknown(STRING, not_null=True, prefix=prefix)


def json_text(environment: Environment, value: Value) -> str:
    environment.budget.make_string(summary(value).size)
    return _json(value)


def _json(value: Value) -> str:
    if isinstance(value, str):
        return json_quote(value)
    if isinstance(value, tuple):
        return "[" + ",".join([_json(item) for item in value]) + "]"
    if isinstance(value, dict):
        return "{" + ",".join([f"{json_quote(key)}:{_json(value[key])}" for key in sorted(value)]) + "}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, (Unknown, Unseen)) or is_infinite(value):
        raise EvaluationError("the value has no form in JSON")
    return number_text(value)


@builtin("jsondecode", STRING, takes_environment=True)
def _jsondecode(environment: Environment, text: str) -> Value:
    environment.budget.spend(text.count(",") + text.count("[") + text.count("{"))
    try:
        return _decoded(json.loads(text, parse_int=parse_number, parse_float=parse_number, parse_constant=_refuse))
    except json.JSONDecodeError:
        raise EvaluationError("the string is not valid JSON") from None
    except RecursionError:
        raise LimitError(f"a value is nested deeper than the limit of {environment.limits.nesting}") from None


def _refuse(_constant: str) -> None:
    raise EvaluationError("the string is not valid JSON")


def _decoded(data: Any) -> Value:
    if isinstance(data, dict):
        return {str(_decoded(key)): _decoded(item) for key, item in data.items()}
    if isinstance(data, list):
        return tuple([_decoded(item) for item in data])
    value: Value = composed(_HALF_PAIR.sub("\ufffd", data)) if isinstance(data, str) else data
    return value


@builtin("csvdecode", STRING, takes_environment=True)
def _csvdecode(environment: Environment, text: str) -> Value:
    environment.budget.spend(text.count(",") + 4 * text.count("\n"))
    text = text.replace("\r\n", "\n")
    if not _CSV.fullmatch(text):
        raise EvaluationError("the string is not valid CSV")
    try:
        header, *rows = [row for row in csv.reader(io.StringIO(text, newline="\n")) if row] or [[]]
    except csv.Error:
        raise NotUnderstoodError from None
    if not header or len(set(header)) < len(header) or any(len(row) != len(header) for row in rows):
        raise EvaluationError("the CSV needs a header of distinct names, and as many fields on every line")
    records: list[Value] = [dict(zip(header, row, strict=True)) for row in rows]
    return ListValue(records, ObjectType(dict.fromkeys(header, STRING)))


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    text = text.replace("\n", "").replace("\r", "")
    if len(text) % 4 or not re.fullmatch("[A-Za-z0-9+/]*+={0,2}", text):
        raise EvaluationError("the string is not valid Base64")
    return base64.b64decode(text)


def utf8_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise EvaluationError("the content is not valid UTF-8") from None


builtin("base64encode", STRING, returns=STRING)(lambda text: to_base64(text.encode(errors="replace")))
builtin("base64decode", STRING, returns=STRING)(lambda text: utf8_text(from_base64(text)))
builtin("urlencode", STRING, returns=STRING)(lambda text: quote_plus(text, errors="replace"))


@builtin("base64gzip", STRING, returns=STRING)
def _base64gzip(_text: str) -> str:
    # Go's compressor makes other bytes than zlib, and it is the bytes that a plan compares.
    raise NotUnderstoodError


@builtin("base64gunzip", STRING, returns=STRING, takes_environment=True)
def _base64gunzip(environment: Environment, text: str) -> str:
    unpacker = zlib.decompressobj(wbits=31)
    try:
        data = unpacker.decompress(from_base64(text), environment.limits.string_length + 1)
    except zlib.error:
        raise EvaluationError("the content is not valid gzip") from None
    environment.budget.make_string(len(data))
    if not unpacker.eof or unpacker.unused_data:
        raise NotUnderstoodError
    return utf8_text(data)


@builtin("textencodebase64", STRING, STRING, returns=STRING)
def _textencodebase64(text: str, encoding: str) -> str:
    try:
        if encoding.lower() == "utf-16" and text:
            return to_base64(("\ufeff" + text).encode("utf-16be"))
        return to_base64(text.encode(_character_set(encoding)))
    except UnicodeEncodeError:
        raise EvaluationError("the encoding lacks a character of the string") from None


@builtin("textdecodebase64", STRING, STRING, returns=STRING)
def _textdecodebase64(text: str, encoding: str) -> str:
    decoded = from_base64(text).decode(_character_set(encoding), errors="replace")
    if "\ufffd" in decoded:
        raise EvaluationError("the content is not valid in that encoding")
    return decoded


def _character_set(name: str) -> str:
    """Only those that Python and Go are known to agree on."""
    if name.lower() not in _CHARACTER_SETS:
        raise NotUnderstoodError
    return name


@builtin("urldecode", STRING, returns=STRING)
def _urldecode(text: str) -> str:
    if re.search("%(?![0-9a-fA-F]{2})", text):
        raise EvaluationError("the string has an escape that is not valid")
    return unquote_plus(text)
