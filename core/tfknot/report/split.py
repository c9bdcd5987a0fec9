"""A proposed split. Its JSON form is a public format, and holds no attribute value."""

from typing import Literal

from msgspec import Struct, field

from tfknot.engine import Engine
from tfknot.model import Diagnostic


class Cost(Struct, frozen=True, kw_only=True):
    """The size of a workspace or of a part, and the time that its plans take."""

    instances: int
    plan_seconds: float
    """Estimated engine CPU for a plan with no change."""
    replacement_seconds: float
    """The same for a plan of the costliest replacement."""


class Part(Cost, frozen=True, kw_only=True):
    """One of the workspaces that a split proposes."""

    name: str
    folder: str
    """Inside the output folder."""
    state_key: str
    addresses: tuple[str, ...]
    """Its resources and module calls."""
    outputs: tuple[str, ...]
    """Those of the old root module's outputs that it has."""
    after: tuple[str, ...]
    """The parts whose states it reads."""


class Crossing(Struct, frozen=True, kw_only=True):
    """A reference that leads from one part to an earlier one."""

    source: str = field(name="from")
    target: str = field(name="to")
    consumer: str
    producer: str
    kind: Literal["value", "depends_on"]
    """A `depends_on` becomes an order of applies."""
    output: str | None
    origin: str


class Split(Struct, frozen=True, kw_only=True):
    """A proposal for dividing a workspace into parts that are applied in order."""

    schema_version: int = 1
    engine: Engine
    budget_seconds: float
    before: Cost
    parts: tuple[Part, ...] = ()
    """In the order to apply them. Empty where no cut helps."""
    crossings: tuple[Crossing, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    notes: tuple[str, ...] = ()
    """The diagnostics, in words."""
