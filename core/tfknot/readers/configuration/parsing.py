"""Parses a module's files. A text is parsed once, however many folders and revisions hold a copy of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from tfknot.hcl.json_parser import parse_hcl_json
from tfknot.hcl.parser import parse_hcl
from tfknot.hcl.syntax import Body
from tfknot.options import Limits
from tfknot.readers.configuration.merging import is_override
from tfknot.text import to_utf8

ParsedTexts = dict[tuple[bytes, bool], Body]
"""Trees by their text, and by whether that is in the JSON syntax."""

_MOST_REMEMBERED = 256
_remembering: list[Callable[[bytes, str, Limits], Body]] = []


def remember_parsed_files() -> None:
    """For the rest of this process. Their text can hold secrets, so this is not for a process that outlives its job."""
    _remembering[:] = [lru_cache(_MOST_REMEMBERED)(parse_file)]


def parse_files(
    sources: Sequence[tuple[str, bytes]], limits: Limits, parsed: ParsedTexts
) -> Iterator[tuple[Body, bytes]]:
    """Each file's tree, and its text in UTF-8. New texts are added to `parsed`."""
    # An override is merged into the blocks themselves, so such a module needs trees of its own.
    is_overridden = any(is_override(file) for file, _ in sources)
    parse = _remembering[0] if _remembering else parse_file
    for file, data in sources:
        text = to_utf8(data)
        key = text, file.endswith(".json")
        if key not in parsed:
            parsed[key] = parse(text, file, limits)
        body = parsed[key]
        yield body.copied_to(file) if is_overridden or body.file != file else body, text


def parse_file(text: bytes, file: str, limits: Limits) -> Body:
    return (parse_hcl_json if file.endswith(".json") else parse_hcl)(text, file, limits)
