"""The options that several commands share. A command takes a whole group of them as its parameter `options`."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperCommand

import tfknot
from tfknot_service.output_formats import Format

PASSPHRASE_VARIABLE = "TFKNOT_PASSPHRASE"
THRESHOLDS = tfknot.Thresholds()
_ORDER = "option_order"

Many = list[str] | None
Sources = Annotated[
    Many, typer.Argument(metavar="[SOURCE]...", help="More states: a folder, or a URL such as s3://bucket/prefix.")
]
ConfigOption = Annotated[str | None, Option(metavar="DIR", help="The root module's folder, or an archive of it.")]
EngineOption = Annotated[
    str | None, Option(metavar="NAME@VERSION", help="Predict for this version, such as opentofu@1.11.5.")
]
FailOnOption = Annotated[
    Literal["warning", "critical"] | None,
    Option(help="Exit with 1 if a finding is this severe or worse, or if the plan fails."),
]
WorkspaceOption = Annotated[str | None, Option(metavar="NAME", help="The Terraform workspace, as in TF_WORKSPACE.")]


def option(metavar: str | None, meaning: str, default: object = None, **settings: object) -> Any:
    """A field of a group. With no `metavar` it is a flag or a choice. `settings` go to `typer.Option`."""
    return dataclasses.field(default=default, metadata={"metavar": metavar, "help": meaning, **settings})


@dataclass(kw_only=True, repr=False, eq=False)
class ReportOptions:
    """How to open the inputs, and how to give the report."""

    format: Format = option(None, "dot and mermaid draw cycles and chains of causes.", "text")
    fail_on: FailOnOption = None
    engine: EngineOption = None
    passphrase_file: Path | None = option("FILE", f"Decrypts OpenTofu's files. {PASSPHRASE_VARIABLE} works too.")
    kms: bool = option(None, "Use AWS KMS to open a file that OpenTofu encrypted.", False)
    option_order: tuple[str, ...] = ()
    """The options' names as the command line has them, since the later of `--var` and `--var-file` wins."""

    @property
    def modelled(self) -> tfknot.Engine | None:
        return tfknot.Engine.parse(self.engine) if self.engine else None


@dataclass(kw_only=True, repr=False, eq=False)
class AnalysisOptions(ReportOptions):
    """What to plan, and how to judge the plan."""

    base: str | None = option("DIR", "The last applied configuration. Only new findings then count.")
    var_file: list[Path] | None = option("FILE", "Like plan's -var-file.")
    var: Many = option("NAME=VALUE", "Like plan's -var.")
    workspace: WorkspaceOption = None
    replace: Many = option("ADDR", "What if this resource or module is replaced?")
    remove: Many = option("ADDR", "What if this resource or module is removed?")
    update: Many = option("ADDR", "What if this resource or module is updated in place?")
    destroy: bool = option(None, "What if everything is destroyed?", False)
    target: Many = option("ADDR", "Like plan's -target.")
    verbose: bool = option(None, "Also show each change, the plan time and the sizes.", False)
    allow_gaps: bool = option(None, "With --fail-on, pass even if part of the change could not be seen.", False)
    ignore_file: Path | None = option("FILE", "Findings to ignore, besides those in .tfknotignore.")
    no_ignore: bool = option(None, "Report ignored findings like any other.", False)
    patch: Path | None = option("FILE", "Write the first fix here, for git apply.")
    patch_dir: Path | None = option("DIR", "Write every fix's patch here. Apply only one for each finding.")
    data_type: Many = option("TYPE", "Count destroying this resource type as data loss. * is a wildcard.")
    warning_seconds: float = option("N", "Warn of a plan of this many seconds.", THRESHOLDS.warning_seconds, min=0)
    critical_seconds: float = option("N", "A plan this slow is a critical finding.", THRESHOLDS.critical_seconds, min=0)
    object_seconds: float = option("N", "Time to refresh one resource.", THRESHOLDS.object_seconds, min=0)
    parallelism: int = option("N", "Like plan's -parallelism.", THRESHOLDS.parallelism, min=1)

    @property
    def is_what_if(self) -> bool:
        """Whether it asks for another plan than the configuration's whole plan."""
        return bool(self.replace or self.remove or self.update or self.destroy or self.target)


@dataclass(kw_only=True, repr=False, eq=False)
class PreviewOptions(AnalysisOptions):
    """Where a checkout's states, base and modules are, and where the result goes."""

    base_ref: str | None = option("REF", "The branch that the change will merge into. By default from CI or git.")
    no_base: bool = option(None, "Do not look in git for the last applied configuration.", False)
    state: str | None = option("STATE", "A path, URL or - (stdin), in place of the backend's state.")
    backend_config: Many = option("NAME=VALUE|FILE", "Like init's -backend-config.")
    rendered: str | None = option("FILE", "The output of `terragrunt render --json`, for run_cmd and the like.")
    module_host: Many = option("HOST", "Allow downloading modules from this host. TFKNOT_MODULE_HOSTS works too.")
    send: str | None = option("URL", "Post the predicted plan, with no values, to this tfknot service.")
    proposal: str | None = option("NAME", "The pull request for --send; else the branch.", envvar="TFKNOT_PROPOSAL")


class OrderedCommand(TyperCommand):
    """A command that remembers the order of its options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_ORDER] = tuple(parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2])
        return super().parse_args(ctx, args)


def _shown(field: dataclasses.Field[Any]) -> Any:
    name = f"--{field.name.replace('_', '-')}"
    return Option(field.default, name, **field.metadata) if field.metadata else field.default


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of the command's `options` as a parameter of its own."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("options").annotation
    fields = [field for field in dataclasses.fields(group) if field.name != _ORDER]

    @wraps(command)
    def run(context: typer.Context, **given: Any) -> None:
        values = {field.name: given.pop(field.name) for field in fields}
        command(group(**values, option_order=context.meta[_ORDER]), **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter("context", keyword, annotation=typer.Context),
        *(parameter.replace(kind=keyword) for parameter in own.values()),
        *(inspect.Parameter(field.name, keyword, default=_shown(field), annotation=field.type) for field in fields),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
