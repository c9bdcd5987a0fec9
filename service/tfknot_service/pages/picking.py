"""The field in which someone names a watched workspace."""

import difflib

from tfknot.wording import listed
from tfknot_service.pages.rendering import View
from tfknot_service.safe_text import without_steering
from tfknot_workers import db
from tfknot_workers.errors import FieldError

_MOST_SUGGESTIONS = 500


def label(view: View, key: str, source: str) -> str:
    """What the field shows. Two sources can hold the same key."""
    return without_steering(f"{key} in {source}" if len(view.settings.sources) > 1 else key)


def suggestions(view: View) -> list[str]:
    with view.database.read() as connection:
        return [label(view, each.key, each.source) for each in db.workspaces.first_names(connection, _MOST_SUGGESTIONS)]


def picked(view: View, typed: str) -> str | None:
    """The id of the workspace with this label, or of the only one with this key."""
    if not typed:
        return None
    with view.database.read() as connection:
        names = {label(view, each.key, each.source): each for each in db.workspaces.all_names(connection)}
    matching = [each.id for text, each in names.items() if typed in (text, each.key)]
    if len(matching) == 1:
        return matching[0]
    similar = sorted(text for text in names if typed.casefold() in text.casefold())
    similar = similar or difflib.get_close_matches(typed, names, 1, 0.8)
    hint = f": did you mean {listed(similar, 3, 'or')}?" if similar else ""
    raise FieldError("workspace", f"{'more than one' if matching else 'no'} watched workspace has this key{hint}")
