"""What is left of a state, plan or configuration once every attribute value is dropped.

Services store this model (`Artifact.to_bytes`): add fields, with defaults, and never change one.
"""

import zlib
from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from tfknot.addrs import Key, ModuleInstance, Resource, ResourceInstance
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.model.diagnostics import Diagnostic as Diagnostic
from tfknot.model.diagnostics import Gap as Gap
from tfknot.model.diagnostics import adopt_uncoded

StoredKey = Annotated[int, msgspec.Meta(ge=0, le=2**62)] | str | None
"""A key as the readers accept it."""
Kind = Literal["state", "state-json", "plan", "plan-json", "configuration"]
Action = Literal[
    "no-op", "create", "read", "update", "delete", "delete-create", "create-delete", "forget", "create-forget"
]
DESTROYING: frozenset[Action] = frozenset({"delete", "delete-create", "create-delete"})
Via = Literal[
    "value",
    "depends_on",
    "count",
    "for_each",
    "provisioner",
    "destroy-provisioner",
    "condition",
    "replace_triggered_by",
    "validation",
    "import",
    "import_key",
    "provider_key",
    "action_trigger",
]
OwnIndex = Literal["", "key", "value"]
"""`key` is `each.key` or `count.index`, and `value` is `each.value`."""
CollectionKind = Literal["", "set", "map"]
DeclarationKind = Literal[
    "resource", "data", "ephemeral", "local", "variable", "output", "module", "provider", "check", "action"
]


class Objects(Struct, frozen=True, omit_defaults=True, gc=False):
    """Objects of one resource, in one module instance, that differ only in their key."""

    block: Resource
    module: ModuleInstance
    provider: str
    keys: tuple[Key, ...]
    dependencies: tuple[Resource, ...] = ()
    managed: bool = True
    create_before_destroy: bool = False
    tainted: bool = False
    deposed: str = ""
    skip_destroy: bool = False
    """OpenTofu's record of `lifecycle { destroy = false }`."""
    schema_version: int = 0

    @property
    def addresses(self) -> list[ResourceInstance]:
        return [ResourceInstance.of(self.block, self.module, key) for key in self.keys]


class State(Struct, frozen=True, omit_defaults=True):
    objects: tuple[Objects, ...] = ()
    lineage: str | None = None
    serial: int | None = None
    complete: bool = True
    """False for `show -json`, which drops provider aliases and create_before_destroy flags."""
    places: dict[str, tuple[int, int]] = {}
    """For each provider configuration, a number for its account and one for its region; 0 where unknown."""


class Reference(Struct, frozen=True, omit_defaults=True, gc=False):
    target: str
    """Relative to the module: `aws_vpc.main`, `data.aws_region.here`, `var.name`, `local.name` or `module.name`.
    A call of a provider's function has the target `provider.aws` or `provider.aws.west`."""
    key: Key = None
    """A literal index straight after the target."""
    path: tuple[str, ...] = ()
    """The attribute names that follow."""
    dynamic: bool = False
    """A splat or a computed index comes before `path`, so the engine sees only the target."""
    into: tuple[str, ...] = ()
    """The argument, and the fields within it, that receive the value."""
    whole: bool = False
    """The reference is the entire expression at `into`."""
    keyed: bool = False
    """The expression at `into` has the same keys as the referenced value."""
    via: Via = "value"
    file: str = ""
    line: int = 0
    guarded: bool = False
    """It names a module's output in an expression with `try`, `can`, `?` or `for`, so that need not exist."""
    own_index: OwnIndex = ""
    """What of its own instance the reader uses as the first computed index: after the target if `dynamic`, and
    otherwise after `path`."""


class ActionTrigger(Struct, frozen=True, omit_defaults=True):
    """One action that a resource's `action_trigger` block lists."""

    references: tuple[Reference, ...]
    """To the action, and then those of the condition."""
    before: bool = False
    after: bool = False


class Declaration(Struct, frozen=True, omit_defaults=True):
    kind: DeclarationKind
    name: str
    """As references spell it; also `output.name`, `check.name` and `provider.aws.west`."""
    file: str = ""
    line: int = 0
    references: tuple[Reference, ...] = ()
    provider: str = ""
    """A resource's provider configuration, by its local name: `aws` or `aws.west`."""
    passed_providers: dict[str, str] | None = None
    """A module call's `providers` argument."""
    arguments: tuple[str, ...] = ()
    """The names of the arguments and nested blocks that are set."""
    repetition: Literal["", "count", "for_each"] = ""
    first_keys: tuple[Key, ...] = ()
    """For a resource that names itself, up to two instance keys that a literal `count` or `for_each` gives it."""
    create_before_destroy: bool = False
    ignore_changes: tuple[str, ...] = ()
    """Attribute names, or `*` for all."""
    has_conditions: bool = False
    check: str = ""
    """The check block that holds this data source."""
    place: tuple[int, int] = (0, 0)
    """A provider's literal account and region, numbered as in `State.places`."""
    skip_destroy: bool = False
    """`lifecycle { destroy = false }`."""
    action_triggers: tuple[ActionTrigger, ...] = ()
    source: str = ""
    """A module call's source, as `module_sources.cleaned_source` leaves it."""
    collection: CollectionKind = ""
    """What a `for_each`, a local or a variable is, where its text shows that."""
    literal_size: int | None = None
    """The number of instances, where `count` or `for_each` spells it out."""
    version: str = ""
    """A module call's version constraint or git ref."""
    volatile: tuple[str, ...] = ()
    """The arguments that call a function such as `timestamp`. A local's is `value`."""


OutputNeed = Literal["required", "guarded", "unknown"]
"""Whether a plan fails without an output. `guarded`: `try` or a default takes its place."""


class OutputUse(Struct, frozen=True, omit_defaults=True):
    needs: dict[str, OutputNeed] = {}
    takes_any: bool = False
    """The outputs are also passed on whole, or taken by a computed name."""


class Ignore(Struct, frozen=True):
    """A line of the ignore file or a `tfknot:ignore` comment, for one rule."""

    rule: str = ""
    """Or a finding's id."""
    address: str = ""
    """A block or a module call; empty for the whole workspace. In a `Module`, relative to it."""
    reason: str = ""
    file: str = ""
    line: int = 0
    fault: str = ""
    """Why it does not count."""
    added: bool = False
    """In a report: the base does not have it."""

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}"


class Module(Struct, frozen=True, omit_defaults=True):
    declarations: dict[str, Declaration] = {}
    provider_sources: dict[str, str] = {}
    moves: tuple[tuple[str, str], ...] = ()
    forgotten: tuple[str, ...] = ()
    """Addresses in `removed` blocks that keep the real object."""
    imports: dict[str, tuple[Reference, ...]] = {}
    """What the `import` blocks refer to, by the block that they fill. That block can be in a child module."""
    destroyed: tuple[str, ...] = ()
    """Addresses in `removed` blocks that say `destroy = true`."""
    removed_by_default: tuple[str, ...] = ()
    """Addresses in `removed` blocks that say neither, on which the engines differ."""
    gaps: tuple[Gap, ...] = ()
    """What 0.1.0 and 0.2.0 have in place of `diagnostics`."""
    output_uses: dict[str, OutputUse] = {}
    """For each data source that reads another workspace. Absent where that is not known."""
    ignores: tuple[Ignore, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    """What the engine rejects in its files, and the blocks and meta-arguments that tfknot does not know."""
    move_lines: tuple[tuple[str, int], ...] = ()
    """The file and line of each of `moves`."""

    def __post_init__(self) -> None:
        if self.gaps and not self.diagnostics:
            adopt_uncoded(self, self.gaps)


class Evaluation(Struct, frozen=True, omit_defaults=True):
    """What a configuration's values showed before they were dropped. Where it is silent, the references count."""

    switched_off: tuple[Resource, ...] = ()
    """The blocks that have no instance. Only worked out where no state or plan tells."""
    unaffected: dict[Resource, tuple[tuple[Resource, str], ...]] = {}
    """For a read, the blocks and arguments that refer to it, and yet stay known when it is deferred."""
    first_keys: dict[Resource, tuple[Key, ...]] = {}
    """Up to two instances of each block that refers to itself, for a folder alone or a plan that failed on it."""
    module_instances: dict[str, int] = {}
    """By the path of each repeated call. No state or plan lists the instances of a module without resources."""
    comparisons: dict[str, tuple[int, int]] = {}
    """For each declaration that calls `distinct`, the pairs of items that this compares, and their attributes."""


class Configuration(Struct, frozen=True, omit_defaults=True):
    modules: dict[str, Module] = {}
    """By module path (`module.a.module.b`; empty for the root). A call with no entry is not installed."""
    complete: bool = True
    """False for plan JSON, which drops locals, lifecycle blocks and dynamic blocks."""
    evaluation: Evaluation = Evaluation()
    outgrown: tuple[str, ...] = ()
    """The calls that ask for another version of their module than the one that `init` installed."""
    ignores: tuple[Ignore, ...] = ()
    """Those of the ignore file. Each module has those of its comments."""
    refusals: tuple[Diagnostic, ...] = ()
    """What the checks of its text found, where no engine has accepted it yet."""
    unseen_files: tuple[str, ...] = ()
    """The labels of a Terragrunt unit's `generate` blocks whose files are missing, as they cannot be worked out."""


class ForcingAttribute(Struct, frozen=True):
    path: tuple[str, ...]
    unknown: bool
    """Its new value is not known until apply."""


class SameObject(Struct, frozen=True):
    """The stored object that an instance describes, though the plan has it at another address."""

    previous: tuple[str, ...]
    """Its address. Where the pairing is ambiguous, that of each object which fits. It is the instance's own
    address where that is replaced only because it refers to a renamed object."""
    certainty: Literal["certain", "likely", "ambiguous"]


class ResourceChange(Struct, frozen=True, omit_defaults=True, gc=False):
    block: Resource
    module: ModuleInstance
    key: Key
    action: Action
    provider: str
    managed: bool = True
    deposed: str = ""
    reason: str = ""
    """As plan JSON spells `action_reason`."""
    forcing: tuple[ForcingAttribute, ...] = ()
    unknown: tuple[str, ...] = ()
    """Top-level attributes that hold something unknown."""
    known_change: bool = False
    """An update changes an attribute to a value that is already known."""
    changed: tuple[str, ...] = ()
    """Top-level attributes that get a known string, number or flag other than the one that they had."""
    attributes: tuple[str, ...] = ()
    """In a prediction, the top-level attributes that cause the change."""
    alternatives: tuple[Action, ...] = ()
    """In a prediction, what else the engine may plan. `action` is the likeliest."""
    doubt: str = ""
    """Why there are alternatives."""
    moved_from: str = ""
    """The address in the state, where a `moved` block or a new `count` gives the instance another."""
    pairing: SameObject | None = None
    imported: bool = False
    protected_by: str = ""
    """The attribute whose stored value makes the provider refuse to delete the object."""
    kept_by: str = ""
    """The attribute whose stored value makes the provider leave the real object alone, in place of deleting it."""
    holds: tuple[int, ...] = ()
    """A number for each unique name of the stored object that a planned one wants too. It only shows what is equal."""
    takes: tuple[int, ...] = ()
    """The same for the names that the planned object wants."""

    @property
    def address(self) -> ResourceInstance:
        return ResourceInstance.of(self.block, self.module, self.key)


class OutputAction(Struct, frozen=True, kw_only=True):
    """What happens to one output of the root module."""

    name: str
    action: Literal["create", "update", "delete"]
    certain: bool = True


class StateLocator(Struct, frozen=True):
    """Where a state is kept, in any store. It holds names only, never a credential."""

    root: str
    """`s3://bucket`, `gs://bucket`, `az://account/container`, `tfe://host/organization` or `gitlab://host/project`.
    Empty for a local file."""
    key: str
    """As a source lists it, with the workspace in it. For a local file, its path."""

    @property
    def url(self) -> str:
        return f"{self.root}/{self.key}" if self.root else self.key


class S3Backend(Struct, frozen=True):
    """The settings of an S3 backend that say where a workspace's state is."""

    bucket: str
    key: str
    workspace: str = "default"
    workspace_key_prefix: str = "env:"

    @property
    def locator(self) -> StateLocator:
        folders = () if self.workspace in ("", "default") else (self.workspace_key_prefix.strip("/"), self.workspace)
        return StateLocator(f"s3://{self.bucket}", "/".join(filter(None, (*folders, self.key))))


class Prediction(Struct, frozen=True, omit_defaults=True):
    """What goes with a plan that tfknot worked out, and no engine wrote."""

    diagnostics: tuple[Diagnostic, ...] = ()
    base: "Artifact | None" = None
    """The plan of the configuration that was last applied."""
    changed_providers: dict[str, str] = {}
    """For each provider of the state that may not be as in the base, what differs: `version` or `configuration`."""
    # What 0.1.0 and 0.2.0 have in place of `diagnostics`.
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()
    protected: tuple[Resource, ...] = ()

    def __post_init__(self) -> None:
        if not self.diagnostics:
            adopt_uncoded(self, self.gaps, self.notes, self.protected)


class Plan(Struct, frozen=True, omit_defaults=True):
    changes: tuple[ResourceChange, ...] = ()
    mode: Literal["normal", "destroy", "refresh-only"] = "normal"
    errored: bool = False
    targets: tuple[str, ...] = ()
    backend: S3Backend | None = None
    """Never written: the plans that release 0.1.0 stored have it in place of `locator`."""
    timestamp: str | None = None
    """RFC 3339."""
    previous_state: State | None = None
    """The state before the plan's refresh."""
    gaps: tuple[Gap, ...] = ()
    """What 0.1.0 and 0.2.0 have in place of `diagnostics`."""
    locator: StateLocator | None = None
    prediction: Prediction | None = None
    null_outputs: tuple[str, ...] = ()
    """Outputs that are declared, and will be null. A state does not keep such an output."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """What the file holds and tfknot does not understand."""
    outputs: tuple[OutputAction, ...] = ()
    """Those that change."""

    def __post_init__(self) -> None:
        if self.gaps and not self.diagnostics:
            adopt_uncoded(self, self.gaps)

    @property
    def is_whole(self) -> bool:
        """Whether it is an ordinary plan of the entire workspace, and ran to its end."""
        return self.mode == "normal" and not (self.errored or self.targets)


class Artifact(Struct, frozen=True):
    kind: Kind
    engine: Engine
    state: State | None = None
    """For a plan, the refreshed state that it starts from."""
    configuration: Configuration | None = None
    plan: Plan | None = None

    def to_bytes(self) -> bytes:
        return _STORED_FORMAT + zlib.compress(msgspec.msgpack.encode(self), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Artifact":
        """Open what `to_bytes` wrote. Not for untrusted input."""
        if not data.startswith(_STORED_FORMAT):
            raise InputError("this stored artifact was written by a newer tfknot, or is damaged")
        return msgspec.msgpack.decode(zlib.decompress(data[len(_STORED_FORMAT) :]), type=cls)

    def configuration_only(self) -> "Artifact":
        return Artifact("configuration", self.engine, configuration=self.configuration)


_STORED_FORMAT = b"tfknot1\n"
