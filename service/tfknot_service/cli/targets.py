"""`tfknot targets`. What reaches outside is imported on use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import structs
from typer import Argument, Option

import tfknot
from tfknot.render import as_json
from tfknot.report import Outcome
from tfknot.report.targets import TargetList
from tfknot.wording import amount, counted
from tfknot_service.cli.options import Many, PreviewOptions, with_options
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import fail, tell, working, write


@dataclass(kw_only=True, repr=False, eq=False)
class TargetsOptions(PreviewOptions):
    """The options of `preview`, with those that mean something else here."""

    output: Annotated[Literal["text", "json"], Option("--format", help="text prints one -target per line.")] = "text"
    replace: Annotated[Many, Option(metavar="ADDR", help="A -replace that the plan will be given.")] = None


@with_options
def targets(
    options: TargetsOptions,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
) -> None:
    """Print -target options that cover the whole change, for a faster plan. If none are printed, plan everything."""
    from tfknot_service.cli.changes import WorkspaceChange, opened_root

    with working() as progress, opened_root(folder, options, progress) as opened:
        asked = plan_options(options, opened.path)[0]
        if asked.target or asked.destroy:
            raise tfknot.InputError("TF_CLI_ARGS already gives the plan -target or -destroy, so it takes no targets")
        change = WorkspaceChange(opened, options)
        found = tfknot.targets(change.predictor, replace=asked.replace or (), same_providers=options.no_base)
        if change.leaves_state:
            reasons = (*found.reasons, "The change points the backend at another state.")
            outcome: Outcome = "fails" if found.outcome == "fails" else "unknown"
            objects = structs.replace(found.objects, targeted=found.objects.whole)
            found = TargetList(targets=None, outcome=outcome, objects=objects, reasons=reasons)
    tell(f"state: {change.state_name}")
    tell(f"base: {'none, so the providers are taken to be unchanged' if options.no_base else change.base_name}")
    write(as_json(found) if options.output == "json" else "".join(f"{argument}\n" for argument in found.arguments))
    for reason in found.reasons:
        tell(reason)
    if found.targets is None:
        fail("no targets are safe for this change: run the whole plan.")
    tell(_summary(found))
    tell("A targeted plan sees no drift elsewhere, so keep a scheduled whole plan.")


def _summary(found: TargetList) -> str:
    if not found.targets:
        return (
            "No change, so there is nothing to plan. The text format prints one placeholder target that matches "
            "nothing."
        )
    objects = found.objects
    return f"With these targets the plan refreshes {amount(objects.targeted)} of {counted(objects.whole, 'object')}."
