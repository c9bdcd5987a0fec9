"""Parses a module's files. A process that reads many root modules can parse the modules that they share once."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from tfknot.hcl.json_parser import parse_hcl_json
from tfknot.hcl.parser import parse_hcl
from tfknot.hcl.syntax import Body
from tfknot.options import Limits
from tfknot.readers.configuration.merging import is_override
from tfknot.text import to_utf8

_MOST_REMEMBERED = 256
_remembering: list[Callable[[bytes, str, Limits], Body]] = []


def remember_parsed_files() -> None:
    """For the rest of this process. Their text can hold secrets, so this is not for a process that outlives its job."""
    _remembering[:] = [lru_cache(_MOST_REMEMBERED)(_parse)]


def parse_files(sources: Sequence[tuple[str, bytes]], limits: Limits) -> Iterator[tuple[Body, bytes]]:
    """Each file's tree, and its text in UTF-8."""
    # An override is merged into the blocks themselves, so such a module needs trees of its own.
    may_share = _remembering and not any(is_override(file) for file, _ in sources)
    parse = _remembering[0] if may_share else _parse
    for file, data in sources:
        text = to_utf8(data)
        yield parse(text, file, limits), text


def _parse(text: bytes, file: str, limits: Limits) -> Body:
    return (parse_hcl_json if file.endswith(".json") else parse_hcl)(text, file, limits)
