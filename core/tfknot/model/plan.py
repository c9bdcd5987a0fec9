"""A plan without its values, and the `Artifact` that holds a state, a configuration or a plan."""

import zlib
from typing import Literal

import msgspec
from msgspec import Struct

from tfknot.addrs import Key, ModuleInstance, Resource, ResourceInstance
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.grouping import unique
from tfknot.model.configuration import Configuration
from tfknot.model.diagnostics import Diagnostic, Gap, adopt_uncoded
from tfknot.model.state import State, StateLocator

Kind = Literal["state", "state-json", "plan", "plan-json", "configuration"]
Action = Literal[
    "no-op", "create", "read", "update", "delete", "delete-create", "create-delete", "forget", "create-forget"
]
DESTROYING: frozenset[Action] = frozenset({"delete", "delete-create", "create-delete"})


class ForcingAttribute(Struct, frozen=True):
    """An attribute whose change forces a replacement."""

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
    """What a plan does to one instance, or to one of its deposed objects, and why."""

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
    """In a prediction, the top-level attributes that cause the change, or that may yet cause a replacement."""
    alternatives: tuple[Action, ...] = ()
    """In a prediction, what else the engine may plan. `action` is the likeliest."""
    doubt: str = ""
    """Why there are alternatives."""
    is_new_doubt: bool = False
    """A replacement is among the alternatives, and it is this change, not its base, that makes it possible."""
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

    @property
    def surely_destroys(self) -> bool:
        return DESTROYING.issuperset((self.action, *self.alternatives))

    @property
    def forced_by(self) -> tuple[str, ...]:
        """The top-level attributes that force its replacement."""
        return unique(name for attribute in self.forcing for name in attribute.path[:1])


class OutputAction(Struct, frozen=True, kw_only=True):
    """What happens to one output of the root module."""

    name: str
    action: Literal["create", "update", "delete"]
    certain: bool = True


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
    """The changes of a saved or a predicted plan, as they are stored."""

    changes: tuple[ResourceChange, ...] = ()
    mode: Literal["normal", "destroy", "refresh-only"] = "normal"
    errored: bool = False
    """The engine's own flag: the plan stopped part way, so its changes are incomplete. Diagnostics say why."""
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
    """A state, a plan or a configuration that has been read. It holds no attribute value."""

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
