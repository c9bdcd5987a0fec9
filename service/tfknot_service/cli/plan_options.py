"""The options of the plan that is predicted, from the command line and from `TF_CLI_ARGS`, in the engine's order."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand

from tfknot import Limits, Variables
from tfknot.readers.reader import read_file
from tfknot.text import to_text
from tfknot_connectors.arguments import arguments_for, plan_options_in

_ORDER = "tfknot.option_order"


class OrderedCommand(TyperCommand):
    """A command that remembers the order of its options, since the later of `--var` and `--var-file` wins."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_ORDER] = [parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2]]
        return super().parse_args(ctx, args)


class PlanOptions(NamedTuple):
    """The options of `terraform plan` that change what is planned."""

    variables: Variables
    replace: list[str]
    target: list[str]
    destroy: bool


def plan_options(context: typer.Context, folder: Path | None) -> PlanOptions:
    """`folder` is the root module whose plan is predicted. Without one, `TF_CLI_ARGS` has no plan to bear on."""
    added = plan_options_in(arguments_for("plan", os.environ)) if folder else ()
    root, given = (folder or Path()).absolute(), context.params
    replace, target, destroy, others = [], [], given.get("destroy", False), []
    for name, value in added:
        if name == "replace":
            replace.append(value)
        elif name == "target":
            target.append(value)
        elif name == "target-file":
            target += _addresses_in(root / value)
        elif name == "destroy":
            destroy = True
        else:
            others.append((name, str(root / value) if name == "var-file" else value))
    variables = Variables(options=(*others, *_variable_options(context, root)), environment=os.environ)
    return PlanOptions(
        variables, [*replace, *(given["replace"] or ())], [*target, *(given.get("target") or ())], destroy
    )


def _variable_options(context: typer.Context, root: Path) -> Iterator[tuple[str, str]]:
    """A var file may also be named from the root module, as after `-chdir`."""
    assignments, files = (iter(context.params[name] or ()) for name in ("var", "var_file"))
    for name in context.meta[_ORDER]:
        if name == "var":
            yield "var", next(assignments)
        elif name == "var_file":
            file = Path(next(files))
            yield "var-file", str(file.absolute() if file.exists() else root / file)


def _addresses_in(file: Path) -> list[str]:
    lines = (line.strip() for line in to_text(read_file(file, Limits())).splitlines())
    return [line for line in lines if line and not line.startswith("#")]
