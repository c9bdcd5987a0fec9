"""Refuses the blocks, settings and functions that the engine which will run does not have.

A name that tfknot does not know may have come with a later release. So it is refused only where the release is certain
and modelled, or where it is all but spelt like a known one. Any other stays a gap.
"""

from collections.abc import Iterator
from itertools import islice

from tfknot.engine import Engine
from tfknot.hcl import expressions as nodes
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import Occurrence, attributes_in, references
from tfknot.lang.functions.calls import builtins
from tfknot.lang.values import UNSEEN_VALUE
from tfknot.model import Module
from tfknot.planning.validation.blocks import constants
from tfknot.planning.validation.diagnostics import Refusals, closest, misplaced, refusal, suggestion
from tfknot.readers.configuration.output_uses import need_of
from tfknot.readers.configuration.vocabulary import known_within

# The minor version of Terraform 1 and of OpenTofu 1 that first has each. OpenTofu starts at 1.6.
_FIRST_RELEASES: dict[str, tuple[int | None, int | None]] = {
    "moved blocks": (1, 6),
    "nullable in variable": (1, 6),
    "precondition in resource.lifecycle": (2, 6),
    "postcondition in resource.lifecycle": (2, 6),
    "replace_triggered_by in resource.lifecycle": (2, 6),
    "precondition in output": (2, 6),
    "startswith()": (3, 6),
    "endswith()": (3, 6),
    "timecmp()": (3, 6),
    "terraform_data": (4, 6),
    "check blocks": (5, 6),
    "import blocks": (5, 6),
    "plantimestamp()": (5, 6),
    "strcontains()": (5, 6),
    "a computed id in import": (6, 6),
    "for_each in import": (7, 7),
    "removed blocks": (7, 7),
    "lifecycle in removed": (7, 10),
    "issensitive()": (8, 7),
    "functions named core::": (8, 7),
    "functions named provider::": (8, 7),
    "functions named provider::terraform::": (8, 10),
    "templatestring()": (9, 7),
    "validations that refer to anything but their own variable": (9, 9),
    "provisioner in removed": (9, 10),
    "ephemeral blocks": (10, 11),
    "ephemeral in variable": (10, 11),
    "ephemeral in output": (10, 11),
    "ephemeralasnull()": (10, 11),
    "terraform.applying": (10, 11),
    "identity in import": (12, 12),
    "action blocks": (13, None),
    "action_trigger in resource.lifecycle": (13, None),
    "a computed source or version in module": (15, 8),
    "deprecated in variable": (15, 10),
    "deprecated in output": (15, 10),
    "const in variable": (15, 12),
    "convert()": (15, 13),
    "type in output": (15, None),
    "destroy in resource.lifecycle": (16, 12),
    "base64gunzip()": (None, 7),
    "cidrcontains()": (None, 7),
    "urldecode()": (None, 7),
    "encryption in terraform": (None, 7),
    "tofu.workspace": (None, 8),
    "enabled in resource.lifecycle": (None, 11),
    "enabled in data.lifecycle": (None, 11),
    "enabled in module.lifecycle": (None, 11),
    "tofu.applying": (None, 11),
    "language blocks": (None, 12),
}
_ONCE_LITERAL = {"import": ("id",), "module": ("source", "version")}
_MISSPELT = 0.8
_NOT_EVALUATED = ("try", "can", "convert")
_REMOVED_FUNCTIONS = {"list": "tolist", "map": "tomap"}


class Features:
    """Knows which parts of the language one release of an engine lacks."""

    def __init__(self, engine: Engine, *, is_certain: bool) -> None:
        """A release that is only the one that last wrote the state is not certain: the change may upgrade it."""
        self._version = engine.version or ".".join(map(str, engine.numbers))
        self._knows_all = is_certain and not engine.behaviour.is_newer_than_model
        self._is_terraform = engine.name == "terraform" and not engine.assumed
        self._needs: dict[str, str] = {}
        for feature, (terraform, opentofu) in _FIRST_RELEASES.items() if is_certain else ():
            first = terraform if engine.name == "terraform" else opentofu
            if first is not None and engine.numbers < (1, first, 0):
                self._needs[feature] = f"{engine.title} 1.{first} or later"
            elif first is None and self._knows_all:
                self._needs[feature] = "OpenTofu" if engine.name == "terraform" else "Terraform"

    def check(self, feature: str, at: Body | Attribute) -> Refusals:
        if feature in self._needs:
            yield refusal("missing-feature", at, name=feature, version=self._version, hint=self._needs[feature])

    def check_block(self, block: Body, path: str) -> Refusals:
        lacking = (found for feature, at in _used_by(block) for found in self.check(feature, at))
        yield from islice(lacking, 1) if self._needs else ()
        if not self._is_terraform:
            return
        if block.type == "provider" and "for_each" in block.attributes:
            yield misplaced(block.attributes["for_each"], "for_each", "a provider block")
        for inner in block.children("lifecycle"):
            yield from constants(inner, "prevent_destroy")
        # Only the root module's backend is read.
        for inner in block.children("backend") if block.type == "terraform" and not path else ():
            yield from constants(inner, *inner.attributes)

    def check_names(self, module: Module) -> Refusals:
        """Of the blocks and settings that the reader did not know."""
        for item in module.diagnostics:
            if item.code in ("unknown-block", "unknown-argument"):
                name, within = item.arguments["name"], item.arguments.get("within", "")
                known = known_within(within)
                if self._knows_all or closest(name, known, _MISSPELT):
                    where = f"a {within} block" if within else "the top level of a file"
                    yield refusal("unsupported-setting", item, name=name, within=where, hint=suggestion(name, known))

    def check_call(self, call: Occurrence, node: nodes.FunctionCall, at: Attribute) -> Refusals:
        if node.name == UNSEEN_VALUE:
            return
        name, written = node.name, f"core::{node.name}" if node.in_core else node.name
        lacking = (found for feature in _called(written) for found in self.check(feature, at))
        found = next(lacking, None) if self._needs else None
        if not (found or name in builtins() or name in _NOT_EVALUATED or "::" in name or name.startswith("assume")):
            meant = _REMOVED_FUNCTIONS.get(name) or closest(name, (*builtins(), *_NOT_EVALUATED), _MISSPELT)
            if meant or self._knows_all:
                found = refusal("undefined-function", at, name=name, hint=f" Did you mean {meant}?" if meant else "")
        if found and _is_always_called(call):
            yield found


def _called(name: str) -> Iterator[str]:
    *namespaces, function = name.split("::")
    yield f"functions named {''.join(f'{word}::' for word in namespaces)}"
    if namespaces[:1] != ["provider"]:
        yield f"{function}()"
    elif namespaces[1:] != ["terraform"]:
        yield "functions named provider::"


def _is_always_called(call: Occurrence) -> bool:
    """Newer engines skip the second operand of `&&` and `||`, and `convert` takes a type such as `list(string)`."""
    for outer, _ in call.enclosing():
        if isinstance(outer, nodes.Binary) or (isinstance(outer, nodes.FunctionCall) and outer.name == "convert"):
            return False
    return need_of(call) == "required"


def _used_by(block: Body) -> Iterator[tuple[str, Body | Attribute]]:
    yield f"{block.type} blocks", block
    yield from _settings(block, block.type)
    for lifecycle in block.children("lifecycle"):
        yield from _settings(lifecycle, f"{block.type}.lifecycle")
    if block.type == "resource":
        yield block.labels[0], block
    elif names := _ONCE_LITERAL.get(block.type):
        for attribute in filter(None, map(block.attributes.get, names)):
            if attribute.functions or references(attribute.expression):
                yield f"a computed {' or '.join(names)} in {block.type}", attribute
    elif block.type == "variable":
        for rule in block.children("validation"):
            for _, attribute in attributes_in(rule):
                if any(item.steps[:2] != ("var", block.labels[0]) for item in references(attribute.expression)):
                    yield "validations that refer to anything but their own variable", attribute


def _settings(block: Body, within: str) -> Iterator[tuple[str, Body | Attribute]]:
    yield from ((f"{name} in {within}", attribute) for name, attribute in block.attributes.items())
    yield from ((f"{inner.type} in {within}", inner) for inner in block.blocks)
