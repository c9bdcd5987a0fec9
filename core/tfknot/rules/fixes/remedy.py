"""A fix that edits the configuration, before it has been tried."""

from collections.abc import Sequence
from typing import NamedTuple

from tfknot.change import Proposal
from tfknot.formats.model import Action, Block, Key, Reference
from tfknot.patching.amendment import Amendment
from tfknot.report import Fix
from tfknot.rules.cycles.helpers.loops import position


class Remedy(NamedTuple):
    kind: str
    summary: str
    addresses: tuple[str, ...]
    """What is edited."""
    amendments: Sequence[Amendment] = ()

    @property
    def untried(self) -> Fix:
        return Fix(kind=self.kind, summary=self.summary, addresses=self.addresses)


def actions_of(proposal: Proposal | None) -> dict[tuple[Block, str, Key], Action]:
    """Of each managed instance that changes."""
    planned = (item for item in proposal.changes.planned if item.managed and item.action != "no-op") if proposal else ()
    return {(item.block, item.module, key): item.action for item in planned for key in item.keys}


def at(place: Reference | str | None) -> str:
    """A file and line, to follow a name in a sentence."""
    text = place if isinstance(place, str) else position(place)
    return f" ({text})" if text else ""
