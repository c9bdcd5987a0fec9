"""Parses a module's files. A text is parsed once, however many folders and revisions hold a copy of it."""

from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from tfknot.errors import LimitError
from tfknot.hcl.json_parser import parse_hcl_json, parse_tfvars_json
from tfknot.hcl.parser import parse_hcl
from tfknot.hcl.syntax import Body
from tfknot.lang.syntax_facts import SyntaxFacts
from tfknot.model import Diagnostic, Ignore, Module
from tfknot.model.places import Numbering
from tfknot.options import Limits
from tfknot.readers.configuration.declarations import ModuleCall, read_module
from tfknot.readers.configuration.ignore_comments import ignores_in
from tfknot.readers.configuration.merging import MergedModule, is_override, merge
from tfknot.text import is_wide, to_utf8

ModuleFiles = tuple[tuple[str, bytes], ...]
"""The files of one module, each by its path from the root module."""
_Parsed = tuple[MergedModule, Module, dict[str, ModuleCall]]

_MOST_REMEMBERED = 256
_remembering: list[Callable[[bytes, str, Limits], Body]] = []


def remember_parsed_files() -> None:
    """For the rest of this process. Their text can hold secrets, so this is not for a process that outlives its job."""
    _remembering[:] = [lru_cache(_MOST_REMEMBERED)(parse_file)]


class ModuleParser:
    """Reads the modules of one revision. What is the same as in `lender`, another revision, is not parsed again."""

    def __init__(self, limits: Limits, lender: "ModuleParser | None" = None) -> None:
        lender = lender if lender and lender.limits == limits else None
        self.limits: Limits = limits
        self.syntax: SyntaxFacts = lender.syntax if lender else SyntaxFacts()
        self._tokens = 0
        self._number: Numbering = lender._number if lender else Numbering()
        self._texts: dict[tuple[bytes, bool], Body] = dict(lender._texts) if lender else {}
        """Trees by their text, and by whether that is in the JSON syntax."""
        # One module is often called many times, and a plan repeats its source for each call.
        self._parsed: dict[ModuleFiles, tuple[_Parsed, int]] = {}
        """Each with the number of its tokens."""
        self._borrowed: dict[ModuleFiles, tuple[_Parsed, int]] = lender._parsed if lender else {}

    def parse(self, sources: ModuleFiles) -> _Parsed:
        if sources not in self._parsed:
            if borrowed := self._borrowed.get(sources):
                self._count(borrowed[1])
            self._parsed[sources] = borrowed or self._parse(sources)
        return self._parsed[sources][0]

    def _count(self, tokens: int) -> None:
        self._tokens += tokens
        if self._tokens > (most := self.limits.configuration_tokens):
            raise LimitError(f"the configuration has more than the limit of {most:,} names, literals and symbols")

    def _parse(self, sources: ModuleFiles) -> tuple[_Parsed, int]:
        # An override is merged into the blocks themselves, so such a module needs trees of its own.
        is_overridden = any(is_override(file) for file, _ in sources)
        parse = _remembering[0] if _remembering else parse_file
        files: list[Body] = []
        ignores: list[Ignore] = []
        for file, data in sources:
            text = to_utf8(data)
            if (body := self._texts.get(key := (text, file.endswith(".json")))) is None:
                body = self._texts[key] = parse(text, file, self.limits)
            files.append(body.copied_to(file) if is_overridden or body.file != file else body)
            ignores += ignores_in(files[-1], text)
            self._count(body.tokens)
        merged = merge(files)
        module, calls = read_module(merged, self._number)
        wide = (Diagnostic.of("not-utf8", "", (file, 0)) for file, data in sources if is_wide(data))
        module = replace(module, ignores=tuple(ignores), diagnostics=(*module.diagnostics, *wide))
        return (merged, module, calls), sum(body.tokens for body in files)


def parse_file(text: bytes, file: str, limits: Limits) -> Body:
    return (parse_hcl_json if file.endswith(".json") else parse_hcl)(text, file, limits)


def parse_values(data: bytes, file: str, limits: Limits) -> Body:
    """A var file, or one that `init -backend-config` takes."""
    return (parse_tfvars_json if file.endswith(".json") else parse_hcl)(to_utf8(data), file, limits)
