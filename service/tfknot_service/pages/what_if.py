"""The what-if form: from its rows to a question that the workspace's state can answer, and back."""

from tfknot.addrs import parse_address
from tfknot.errors import InputError
from tfknot.graph.changes import whatif
from tfknot.graph.changes.whatif import Effect, check_what_ifs
from tfknot.graph.state.suggestions import did_you_mean
from tfknot.model import Artifact
from tfknot.planning.inputs import open_inputs
from tfknot_service.pages.forms import Form
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import found
from tfknot_workers import db
from tfknot_workers.db import queries
from tfknot_workers.db.views import WhatIf
from tfknot_workers.db.workspaces import WithState
from tfknot_workers.errors import FieldError, in_field

_EFFECTS: tuple[Effect, ...] = ("replace", "remove", "update")


def rows(form: Form) -> list[tuple[str, str]]:
    """Each action with its address."""
    return list(zip(form.fields.get("action", ()), form.fields.get("address", ()), strict=False))


def read(view: View, workspace_id: str, form: Form) -> WhatIf:
    """Raises a FieldError, in which the address of the first row is `address-0`."""
    steps = rows(form)
    named = {f"address-{n}": (action, address) for n, (action, address) in enumerate(steps) if address}
    destroy = any(action == "destroy" for action, _ in steps)
    if destroy and named:
        raise FieldError(next(iter(named)), "“Destroy everything” takes no address: clear it, or choose another change")
    if not (destroy or named or form.text("engine")):
        raise FieldError("address-0", "Name a resource, an instance or a module to change, or a version to try.")
    if named:
        _check_addresses(view, workspace_id, named)
    replace, remove, update = (
        tuple(address for action, address in named.values() if action == effect) for effect in _EFFECTS
    )
    engine = form.engine(found(queries.workspace(view.database, workspace_id), "workspace").engine)
    return WhatIf(replace=replace, remove=remove, update=update, destroy=destroy, engine=engine)


def _check_addresses(view: View, workspace_id: str, named: dict[str, tuple[str, str]]) -> None:
    with view.database.read() as connection:
        stored = found(db.workspaces.get(connection, workspace_id, WithState), "workspace")
    workspace = open_inputs(Artifact.from_bytes(stored.artifact), None).evidence().workspace
    for field, (action, text) in named.items():
        with in_field(field):
            if action not in _EFFECTS:
                raise InputError("choose what happens to it")
            try:
                address = parse_address(text)
            except InputError as error:
                hint = did_you_mean(workspace.stored, text)
                raise InputError(f"this is not a whole address{hint}" if hint else str(error)) from None
            check_what_ifs(workspace, [whatif.AssumedChange(action, address)])


def as_query(asked: WhatIf) -> dict[str, object]:
    """What fills the form with this question."""
    steps: list[tuple[str, str]] = [(effect, address) for effect in _EFFECTS for address in getattr(asked, effect)]
    steps += [("destroy", "")] if asked.destroy else []
    return {"action": [step[0] for step in steps], "address": [step[1] for step in steps], "engine": asked.engine}
