"""`tfknot targets`. What reaches outside is imported on use."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec import structs

import tfknot
from tfknot.render import as_json
from tfknot.report import Outcome
from tfknot.report.targets import TargetList
from tfknot.wording import amount, counted
from tfknot_service.cli import options
from tfknot_service.cli.loading import keys_from
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import fail, tell, working, write


def targets(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
    base_ref: options.BaseRefOption = None,
    no_base: options.NoBaseOption = False,
    base: options.BaseOption = None,
    state: options.StateOption = None,
    backend_config: options.BackendConfigOption = None,
    module_host: options.ModuleHostOption = None,
    var_file: options.VarFileOption = None,
    var: options.VarOption = None,
    workspace: options.WorkspaceOption = None,
    engine: options.EngineOption = None,
    replace: Annotated[
        list[str] | None, typer.Option(metavar="ADDR", help="A -replace that the plan will be given.")
    ] = None,
    output: Annotated[
        Literal["text", "json"], typer.Option("--format", help="text prints one -target per line.")
    ] = "text",
    passphrase_file: options.PassphraseOption = None,
    kms: options.KmsOption = False,
) -> None:
    """Print -target options that cover the whole change, for a faster plan. If none are printed, plan everything."""
    from tfknot_service.cli.one_root import RootOptions

    with working() as progress:
        asked = plan_options(context, folder.resolve())
        if asked.target or asked.destroy:
            raise tfknot.InputError("TF_CLI_ARGS already gives the plan -target or -destroy, so it takes no targets")
        given = RootOptions(
            folder=folder,
            base_ref=base_ref,
            no_base=no_base,
            base=base,
            state=state,
            backend_config=backend_config or (),
            module_hosts=module_host or (),
            variables=asked.variables,
            workspace=workspace,
            engine=tfknot.Engine.parse(engine) if engine else None,
            keys=keys_from(passphrase_file, kms),
        )
        with given.opened(progress) as opened:
            found = tfknot.targets(opened.predictor, replace=asked.replace, same_providers=no_base)
            if opened.leaves_state:
                reasons = (*found.reasons, "The change points the backend at another state.")
                outcome: Outcome = "fails" if found.outcome == "fails" else "unknown"
                objects = structs.replace(found.objects, targeted=found.objects.whole)
                found = TargetList(targets=None, outcome=outcome, objects=objects, reasons=reasons)
    tell(f"state: {opened.state_text}")
    tell(f"base: {'none, so the providers are taken to be as they were last applied' if no_base else opened.base_text}")
    write(as_json(found) if output == "json" else "".join(f"{argument}\n" for argument in found.arguments))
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
