"""Refuses what the language gained after the release that will run, and what only the other engine has."""

from collections.abc import Iterator

from tfknot.engine import Engine
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import attributes_in, references
from tfknot.planning.validation.refusals import Refusals, refusal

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


class Features:
    """Knows which parts of the language one release of an engine lacks."""

    def __init__(self, engine: Engine, *, is_certain: bool) -> None:
        """A release that is only the one that last wrote the state is not certain: the change may upgrade it."""
        self._version = engine.version or ".".join(map(str, engine.numbers))
        self._needs: dict[str, str] = {}
        for feature, (terraform, opentofu) in _FIRST_RELEASES.items() if is_certain else ():
            first = terraform if engine.name == "terraform" else opentofu
            if first is not None and engine.numbers < (1, first, 0):
                self._needs[feature] = f"{engine.title} 1.{first} or later"
            elif first is None and not engine.behaviour.is_newer_than_model:
                self._needs[feature] = "OpenTofu" if engine.name == "terraform" else "Terraform"

    def check(self, feature: str, at: Body | Attribute) -> Refusals:
        if feature in self._needs:
            yield refusal("missing-feature", at, name=feature, version=self._version, hint=self._needs[feature])

    def check_block(self, block: Body) -> Refusals:
        for feature, at in _used_by(block) if self._needs else ():
            if feature in self._needs:
                yield from self.check(feature, at)
                return

    def check_function(self, name: str, at: Attribute) -> Refusals:
        *namespaces, function = name.split("::")
        yield from self.check(f"functions named {''.join(f'{word}::' for word in namespaces)}", at)
        if namespaces[:1] != ["provider"]:
            yield from self.check(f"{function}()", at)
        elif namespaces[1:] != ["terraform"]:
            yield from self.check("functions named provider::", at)


def _used_by(block: Body) -> Iterator[tuple[str, Body | Attribute]]:
    yield f"{block.type} blocks", block
    yield from _settings(block, block.type)
    for lifecycle in block.children("lifecycle"):
        yield from _settings(lifecycle, f"{block.type}.lifecycle")
    if block.type == "resource":
        yield block.labels[0], block
    elif block.type == "import":
        yield from _computed(block, ("id",), "a computed id in import")
    elif block.type == "module":
        yield from _computed(block, ("source", "version"), "a computed source or version in module")
    elif block.type == "variable":
        for rule in block.children("validation"):
            for _, attribute in attributes_in(rule):
                if any(item.steps[:2] != ("var", block.labels[0]) for item in references(attribute.expression)):
                    yield "validations that refer to anything but their own variable", attribute


def _settings(block: Body, within: str) -> Iterator[tuple[str, Body | Attribute]]:
    yield from ((f"{name} in {within}", attribute) for name, attribute in block.attributes.items())
    yield from ((f"{inner.type} in {within}", inner) for inner in block.blocks)


def _computed(block: Body, names: tuple[str, ...], feature: str) -> Iterator[tuple[str, Attribute]]:
    for name in names:
        if (attribute := block.attributes.get(name)) and (attribute.functions or references(attribute.expression)):
            yield feature, attribute
