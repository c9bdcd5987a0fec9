"""The field in which someone names a watched workspace."""

import difflib
from collections import Counter

from tfknot.wording import listed
from tfknot_service.pages.rendering import View
from tfknot_service.safe_text import without_steering
from tfknot_workers import db
from tfknot_workers.errors import FieldError


def choices(view: View) -> dict[str, str]:
    """The ids, by what the field shows: the key, with the source where several have that key."""
    with view.database.read() as connection:
        names = db.workspaces.all_names(connection)
    times = Counter(each.key for each in names)
    labels = {each.key if times[each.key] == 1 else f"{each.key} in {each.source}": each.id for each in names}
    return {without_steering(label): labels[label] for label in sorted(labels)}


def picked(view: View, typed: str) -> str | None:
    if not typed:
        return None
    ids = choices(view)
    if typed in ids:
        return ids[typed]
    similar = [label for label in ids if typed.casefold() in label.casefold()]
    similar = similar or difflib.get_close_matches(typed, ids, 1, 0.8)
    hint = f": did you mean {listed(similar, 3, 'or')}?" if similar else ""
    raise FieldError("workspace", f"no watched workspace has this key{hint}")
