"""A configuration without its values: its modules, their declarations and their references."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from tfknot.addrs import Key, Resource, split_module
from tfknot.model.diagnostics import Diagnostic, Gap, adopt_uncoded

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


class Reference(Struct, frozen=True, omit_defaults=True, gc=False):
    """One place where an expression names another declaration."""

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
    """A block or a local value of a module, with its references and its meta-arguments."""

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
    """The outputs of another workspace that a module takes through one data source."""

    needs: dict[str, OutputNeed] = {}
    takes_any: bool = False
    """The outputs are also passed on whole, or taken by a computed name."""
    lines: dict[str, tuple[tuple[str, int], ...]] = {}
    """For each output of `needs`, the files and lines that take it."""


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
    """The declarations of one module, with its `moved`, `removed` and `import` blocks."""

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
    """A root module and all the modules that it calls."""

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

    def all_declarations(self) -> Iterator[tuple[str, Declaration]]:
        """Each with the path of its module."""
        return ((path, item) for path, module in self.modules.items() for item in module.declarations.values())

    def declaration(self, address: str) -> Declaration | None:
        """None too where it would lie in a module that is not installed."""
        path, name = split_module(address)
        return self.modules[path].declarations.get(name) if path in self.modules else None
