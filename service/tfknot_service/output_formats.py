"""The names in `tfknot.render.FORMATS`, as a type from which typer and FastAPI make their choices."""

from typing import TYPE_CHECKING, Literal

from tfknot.render import FORMATS

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal[tuple(FORMATS)]
