"""A proposed split, for terminals, scripts and pull requests."""

from collections.abc import Callable

from tfknot.render import as_json
from tfknot.render.document import Document, list_section
from tfknot.render.markdown import write_markdown
from tfknot.render.text import write_text
from tfknot.report.split import Cost, Crossing, Split
from tfknot.wording import counted, duration, listed

_SHOWN_ADDRESSES = 12
_NEXT = "Review the parts, then run `sh split.sh` beside them. No state has been touched."


FORMATS: dict[str, Callable[[Split], str]] = {
    "text": lambda split: write_text(_document(split)),
    "json": as_json,
    "markdown": lambda split: write_markdown(_document(split)),
}


def _document(split: Split) -> Document:
    body = list_section("Before", [_cost(split.before)])
    folders = {part.name: part.folder for part in split.parts}
    for part in split.parts:
        lines = [_cost(part), f"Holds {listed(part.addresses, _SHOWN_ADDRESSES)}", f"State: {part.state_key}"]
        lines += [f"Outputs: {listed(part.outputs, _SHOWN_ADDRESSES)}"] if part.outputs else []
        lines += [_crossing(item, folders[item.producer]) for item in split.crossings if item.consumer == part.name]
        body += list_section(f"Part {part.folder}", lines)
    body += list_section("Notes", split.notes)
    if not split.parts:
        return Document(f"No split would make plans faster ({split.engine})", body=body)
    return Document(f"{len(split.parts)} parts, to be applied in this order ({split.engine})", (), body, [_NEXT])


def _cost(cost: Cost) -> str:
    return (
        f"{counted(cost.instances, 'instance')}; a plan takes {duration(cost.plan_seconds)}, and with the slowest "
        f"replacement {duration(cost.replacement_seconds)}"
    )


def _crossing(item: Crossing, folder: str) -> str:
    if item.kind == "depends_on":
        return (
            f"{item.source} depends_on {item.target} ({item.origin}): this can no longer be enforced, so apply "
            f"{folder} first"
        )
    return f"{item.source} reads {item.target} from {folder} ({item.origin})"
