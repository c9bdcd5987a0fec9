"""Functions that read files or render templates."""

import posixpath
import re
from collections.abc import Callable

from tfknot.errors import InvalidSyntaxError, LimitError
from tfknot.hcl.expressions import Expression
from tfknot.hcl.parser import parse_template
from tfknot.hcl.walker import called_functions
from tfknot.lang.concatenation import concatenate
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment, FileAccess
from tfknot.lang.errors import EvaluationError, MissingFileError, NotUnderstoodError, OutOfReach
from tfknot.lang.evaluation import Scope
from tfknot.lang.functions.encodings import to_base64, utf8_text
from tfknot.lang.functions.hashes import HASHES
from tfknot.lang.functions.maps import mapping
from tfknot.lang.functions.patterns import compile_pattern
from tfknot.lang.functions.signatures import FUNCTIONS, builtin
from tfknot.lang.functions.strings import clean_path
from tfknot.lang.types import ANY, BOOL, STRING, SetType
from tfknot.lang.values import UnseenCause, Value, make_set, unseen

_GLOB_PIECE = re.compile(r"(?<![^/{,])\*\*(?:/|$)|\[(?:\\.|[^\]\\])++\]|\\.|.", re.DOTALL)
_GLOB_MEANINGS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_BYTES_PER_STEP = 1024


def _files(environment: Environment, path: str) -> FileAccess:
    if environment.files is None or path.startswith("~"):
        raise OutOfReach
    return environment.files


def _read(environment: Environment, path: str) -> bytes | None:
    content = _files(environment, path).read(clean_path(path))
    environment.budget.spend(16 + len(content or b"") // _BYTES_PER_STEP)
    return content


def _content(environment: Environment, path: str, missing: type[EvaluationError] = MissingFileError) -> bytes:
    content = _read(environment, path)
    if content is None:
        raise missing("there is no such file")
    return content


def _of_file(spell: Callable[[bytes], str]) -> Callable[[Environment, str], str]:
    return lambda environment, path: spell(_content(environment, path))


for _name, _spell in {"": utf8_text, "base64": to_base64, **HASHES}.items():
    builtin(f"file{_name}", STRING, returns=STRING, takes_environment=True)(_of_file(_spell))


@builtin("fileexists", STRING, returns=BOOL, takes_environment=True)
def _fileexists(environment: Environment, path: str) -> bool:
    return _read(environment, path) is not None


@builtin("fileset", STRING, STRING, returns=SetType(STRING), takes_environment=True)
def _fileset(environment: Environment, folder: str, pattern: str) -> Value:
    # Each bracket that is not closed is searched to the end of the pattern.
    environment.budget.spend(len(pattern) * (1 + pattern.count("[")))
    pattern = clean_path(pattern.lstrip("/"))
    # Only the folder that the pattern starts with is walked, which may also lie above.
    start = re.split(r"[*?[{\\]", pattern)[0].rpartition("/")[0]
    matcher = compile_pattern(environment, _glob_as_regex(pattern))
    names = _files(environment, folder).walk(clean_path(posixpath.join(folder, start)))
    environment.budget.spend(4 * len(names))
    paths = [posixpath.join(start, name) for name in names]
    return make_set([path for path in paths if matcher.fullmatch(path)], STRING)


def _glob_as_regex(pattern: str) -> str:
    parts = ["(?s)"]
    depth = 0
    for piece in _GLOB_PIECE.findall(pattern):
        if piece == "{" or (depth and piece in ",}"):
            depth += {"{": 1, ",": 0, "}": -1}[piece]
            parts.append({"{": "(?:", ",": "|", "}": ")"}[piece])
        elif piece.startswith("[!"):
            raise NotUnderstoodError
        elif piece.startswith("["):
            parts.append(piece)
        else:
            parts.append(_GLOB_MEANINGS.get(piece) or f"\\x{{{ord(piece[-1]):x}}}")
    return "".join(parts)


@builtin("abspath", STRING, returns=STRING, takes_environment=True)
def _abspath(environment: Environment, path: str) -> str:
    return clean_path(path if path.startswith("/") else posixpath.join(_files(environment, "").root, path))


@builtin("pathexpand", STRING, returns=STRING, takes_environment=True)
def _pathexpand(environment: Environment, path: str) -> Value:
    if not path.startswith("~"):
        return path
    # Modules test its first character to tell Windows from other systems, and plans rarely run on Windows.
    return concatenate(environment, ["/", unseen(UnseenCause("attribute", "the home folder"), path)])


@builtin("templatefile", STRING, ANY, needs="shapes", takes_environment=True)
def _templatefile(environment: Environment, path: str, variables: Value) -> Value:
    # A template is written by hand, so no step before the plan makes it.
    text = utf8_text(_content(environment, path, missing=EvaluationError))
    # Unlike `file`, this drops a byte order mark.
    return _render(environment, text.removeprefix("\ufeff"), variables)


@builtin("templatestring", STRING, ANY, returns=STRING, needs="shapes", takes_environment=True)
def _templatestring(environment: Environment, text: str, variables: Value) -> Value:
    """The text can be made of secrets, so neither a gap nor an error may name anything in it."""
    if not called_functions(_parsed(environment, text)) <= {"try", "can", "convert", *FUNCTIONS}:
        raise NotUnderstoodError
    try:
        return convert(_render(environment, text, variables), STRING)
    except EvaluationError:
        raise EvaluationError("the template fails with these variables") from None


def _render(environment: Environment, text: str, variables: Value) -> Value:
    template = _parsed(environment, text)
    if not environment.syntax.names_in(template) <= mapping(variables).keys():
        raise EvaluationError("the template uses a variable that it is not given")
    if environment.template_depth >= environment.limits.template_depth:
        raise LimitError(f"templates render each other deeper than the limit of {environment.limits.template_depth}")
    environment.template_depth += 1
    try:
        return Scope(environment).value(template, mapping(variables))
    finally:
        environment.template_depth -= 1


def _parsed(environment: Environment, text: str) -> Expression:
    if text not in environment.templates:
        environment.budget.spend(len(text) // 2)
        try:
            environment.templates[text] = parse_template(text, "a template", environment.limits)
        except InvalidSyntaxError:
            raise EvaluationError("the template is not valid") from None
    return environment.templates[text]
