"""Makes a scenario's edits in memory, and writes them as a patch."""

from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from tfknot.errors import InputError, NotMechanicalError
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Configuration
from tfknot.options import Limits
from tfknot.planning.edits.edit import Edit
from tfknot.readers.reader import OpenedInput

# The parser is imported on use: a state needs none.
if TYPE_CHECKING:
    from tfknot.planning.edits.source import ConfigurationText
    from tfknot.readers.configuration.loader import LoadedConfiguration


class Editor:
    """Edits one configuration: its text where that is at hand, and otherwise its value-free model."""

    def __init__(
        self,
        graph: ConfigurationGraph,
        loaded: "LoadedConfiguration | None",
        checkout: OpenedInput | None,
        limits: Limits,
    ) -> None:
        self._graph = graph
        self._loaded = loaded
        self._checkout = checkout
        self._limits = limits
        # Each step of a fix asks for the same edits again, and so does its patch.
        self.text, self._files = lru_cache(1)(self._parsed), lru_cache(1)(self._edited)

    def _parsed(self, edits: tuple[Edit, ...]) -> "LoadedConfiguration | None":
        """The configuration with its text edited. None if there is no text, or it cannot be edited, as JSON cannot."""
        files = self._files(edits)
        with suppress(InputError):
            return self._loaded.edited(files) if self._loaded and files else None
        return None

    def configuration(self, edits: tuple[Edit, ...]) -> Configuration | None:
        if text := self.text(edits):
            return text.configuration
        configuration = self._graph.configuration
        if not configuration.modules:
            return None
        with suppress(NotMechanicalError):
            for edit in edits:
                configuration = edit.in_model(configuration, self._graph)
            return configuration
        return None

    def patch(self, edits: tuple[Edit, ...]) -> str | None:
        from tfknot.planning.edits.diff import patch_of

        files = self._files(edits)
        if not (files and self._loaded and self._checkout):
            return None
        return patch_of(files, self._loaded, self._checkout, self._limits)

    def _edited(self, edits: tuple[Edit, ...]) -> dict[str, bytes]:
        source = self._source
        with suppress(NotMechanicalError, InputError):
            return source.edited(splice for edit in edits for splice in edit.in_text(source)) if source else {}
        return {}

    @cached_property
    def _source(self) -> "ConfigurationText | None":
        if self._loaded is None:
            return None
        from tfknot.planning.edits.source import ConfigurationText

        return ConfigurationText(self._loaded, self._graph, self._limits)
