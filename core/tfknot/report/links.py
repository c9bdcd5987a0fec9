"""One workspace reading another. Its JSON form is a public format, and holds names only."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tfknot.addrs import join, kind_of, label_of, resource_type, split_module, without_keys
from tfknot.model import Artifact, Configuration, OutputNeed, OutputUse, ResourceChange, State

LinkKind = Literal["terraform_remote_state", "tfe_outputs", "ssm_parameter", "terragrunt"]

PARAMETER = "aws_ssm_parameter"
LINK_TYPES = ("terraform_remote_state", "tfe_outputs", "aws_ssm_parameters_by_path", PARAMETER)


LinkStatus = Literal["current", "stale", "broken", "gone", "unchecked", "unwatched"]


class WorkspaceLink(Struct, frozen=True, kw_only=True):
    """One place where a workspace reads what another one writes."""

    consumer: str
    producer: str | None
    """None where it is not watched."""
    address: str
    kind: LinkKind
    status: LinkStatus = "unchecked"
    """`gone`: the producer's state is. `broken`: an output is. `unchecked`: the two could not be compared."""
    outputs: tuple[str, ...] = ()
    """Those that the consumer copied and has no default for. For a parameter, the producer's resource. For a
    Terragrunt unit, those that it cannot do without."""
    missing: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()
    """Outputs that a Terragrunt unit takes, and that the producer has not been seen to have yet."""
    unused: tuple[str, ...] = ()
    """Those of `missing` and `changed` that the consumer's configuration does not take. They leave the link current."""
    renamed: tuple[tuple[str, str], ...] = ()
    """Those of `missing` for which the producer has a new output of a similar name, each with that name."""

    def as_used_by(self, configuration: Configuration | None) -> "WorkspaceLink":
        """A state copies every output, so the states alone can show a fault that the consumer's next plan will not."""
        if not self.missing and not self.changed:
            return self
        needs = {name: self.need(name, configuration) for name in (*self.missing, *self.changed)}
        # Behind try(), an output that is gone breaks nothing, but the fallback takes its place.
        breaking = tuple(name for name in self.missing if needs[name] not in (None, "guarded"))
        used = tuple(name for name, need in needs.items() if need)
        return replace(self, status=status_of(breaking, used), unused=tuple(name for name in needs if name not in used))

    def need(
        self, output: str, configuration: Configuration | None, proposed: "OutputRemovals | None" = None
    ) -> OutputNeed | None:
        """How the consumer takes an output. None if it does not. A `proposed` change of its own comes first."""
        block = without_keys(self.address)
        path, name = split_module(block)
        module = configuration.modules.get(path) if configuration else None
        use = (proposed.uses.get(block) if proposed else None) or (module.output_uses.get(name) if module else None)
        if use:
            need = use.needs.get(output)
            return "unknown" if use.takes_any and need != "required" else need
        names_what_it_needs = self.kind == "terragrunt" or resource_type(block) == PARAMETER
        return "required" if names_what_it_needs else "unknown"


class WorkspaceCycle(NamedTuple):
    """A group of workspaces that read each other, as one of its members sees it."""

    members: tuple[str, ...]
    path: tuple[WorkspaceLink, ...]
    """A shortest cycle through the first member. Each link's producer is the next link's consumer."""
    is_first: bool
    """Only the first member alerts. Keys cannot tell which that is, since two sources can have the same key."""


class OutputRemovals(Struct, frozen=True, omit_defaults=True):
    """What a plan would take away from other workspaces, and what it would still take from them."""

    outputs_left: tuple[str, ...] | None = None
    """None where the plan removes none, or does not show it."""
    parameters: tuple[str, ...] = ()
    """The addresses of the SSM parameters that it deletes or renames."""
    outputs_before: tuple[str, ...] | None = None
    """Those of a prediction's base. A branch is not blamed for an output that its base lacks too."""
    uses: dict[str, OutputUse] = {}
    """By the block that reads another workspace. Empty for one that the plan drops."""

    @classmethod
    def of(cls, artifact: Artifact, dependency_uses: Mapping[str, OutputUse] = {}) -> "OutputRemovals | None":
        """`dependency_uses` are those of a Terragrunt unit, which its plan does not show."""
        plan = artifact.plan
        if not plan or plan.mode == "refresh-only":
            return None
        parameters = tuple(str(item.address) for item in plan.changes if _ends_parameter(item))
        uses = {**_uses(artifact.configuration, plan.previous_state or artifact.state), **dependency_uses}
        if plan.targets:
            return cls(None, parameters, uses=uses)
        base = plan.prediction.base if plan.prediction else None
        left = () if plan.mode == "destroy" else _outputs(artifact)
        return cls(left, parameters, _outputs(base) if base else None, uses)

    def taken_from(self, link: WorkspaceLink) -> list[str]:
        if link.kind == "ssm_parameter":
            return [name for name in link.outputs if name in self.parameters]
        if self.outputs_left is None:
            return []
        before = link.outputs if self.outputs_before is None else self.outputs_before
        return sorted({*link.outputs} & {*before} - {*self.outputs_left, *link.missing})


def _ends_parameter(change: ResourceChange) -> bool:
    if resource_type(change.block) != PARAMETER or not change.managed or change.deposed or change.alternatives:
        return False
    return change.action == "delete" or "name" in change.changed


def _uses(configuration: Configuration | None, state: State | None) -> dict[str, OutputUse]:
    modules = configuration.modules if configuration else {}
    uses = {join(path, name): use for path, module in modules.items() for name, use in module.output_uses.items()}
    for item in state.objects if state else ():
        path, name = split_module(item.block)
        is_reader = kind_of(name) == "data" and resource_type(name) in LINK_TYPES
        if is_reader and path in modules and name not in modules[path].declarations:
            uses[item.block] = OutputUse()
    return uses


def _outputs(artifact: Artifact) -> tuple[str, ...] | None:
    root = artifact.configuration.modules.get("") if artifact.configuration else None
    if not root:
        return None
    names = (label_of(item.name) for item in root.declarations.values() if item.kind == "output")
    null = set(artifact.plan.null_outputs if artifact.plan else ())
    return tuple(name for name in names if name not in null)


def status_of(missing: tuple[str, ...], changed: tuple[str, ...]) -> LinkStatus:
    return "broken" if missing else "stale" if changed else "current"
