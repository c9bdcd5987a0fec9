"""A small model of a configuration, which tests can change and write out as HCL."""

import json
from dataclasses import dataclass, field

TYPES = {
    "resource": "terraform_data",
    "key": "tls_private_key",
    "data": "data.terraform_remote_state",
    "action": "action.local_command",
    "ephemeral": "ephemeral.tls_private_key",
}
_EMPTY_STATE = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "empty", "resources": []}
_REQUIREMENTS = 'terraform {\n  required_providers {\n    tls = { source = "hashicorp/tls" }\n  }\n}'


@dataclass(eq=False)
class Use:
    """A reference. It is left out of the text once its target is gone."""

    target: "Item"
    place: str = "forcing"
    """forcing, updating, depends_on, condition, provisioner, trigger or count; and those of `constructs`."""
    style: str = "plain"
    """plain; index for a literal index; other for a second attribute or output; whole for an entire module."""


@dataclass(eq=False)
class Item:
    kind: str
    """resource, key (a tls one), data, local, module, output, provider, check, variable, action or ephemeral."""
    name: str
    uses: list[Use] = field(default_factory=list)
    repetition: str = ""
    size: int = 1
    aliased: bool = False
    create_before_destroy: bool = False
    postcondition: bool = False
    volatile: bool = False
    """A resource that is replaced on every plan."""
    updates: int = 0
    replacements: int = 0
    body: "Body | None" = None

    @property
    def address(self):
        return f"{TYPES.get(self.kind, 'var' if self.kind == 'variable' else self.kind)}.{self.name}"

    @property
    def managed(self):
        return self.kind in ("resource", "key")

    @property
    def keys(self):
        return {
            "count": [f"[{n}]" for n in range(self.size)],
            "for_each": [f'["k.{n}"]' for n in range(self.size)],
        }.get(self.repetition, [""])


@dataclass(eq=False)
class Body:
    """A module. Items refer to earlier ones, unless a test wants a cycle."""

    folder: str = ""
    items: list[Item] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """`moved` and `removed` blocks."""

    def walk(self, prefix=""):
        """Each item, with its module and the address prefix of that module."""
        for item in self.items:
            yield prefix, self, item
            if item.body:
                yield from item.body.walk(f"{prefix}{item.address}.")

    def uses(self, item, *places):
        return [use for use in item.uses if use.target in self.items and (not places or use.place in places)]


def files(root):
    tls = any(item.kind in ("key", "provider", "ephemeral") for _, _, item in root.walk())
    written = {"empty-state.json": json.dumps(_EMPTY_STATE)}
    for body in [root, *(item.body for _, _, item in root.walk() if item.body)]:
        blocks = [_REQUIREMENTS] if tls else []
        if body is root:
            blocks += ['provider "terraform" {}', 'provider "terraform" {\n  alias = "other"\n}']
            if any(body.uses(item, "provider_key") for item in body.items):
                blocks.append(_block('provider "terraform"', 'alias = "each"', 'for_each = toset(["only"])'))
        blocks += [_item(body, item, tls) for item in body.items]
        written[f"modules/{body.folder}/main.tf" if body.folder else "main.tf"] = (
            "\n\n".join(blocks + body.statements) + "\n"
        )
    return written


def _item(body, item, tls):
    everything = _digest(body, item, item.updates + item.replacements, "forcing", "updating")
    if item.kind == "variable":
        return f'variable "{item.name}" {{}}'
    if item.kind == "local":
        return _block("locals", f"{item.name} = {everything}")
    if item.kind == "output":
        return _block(f'output "{item.name}"', f"value = {everything}", *_depends_on(body, item))
    if item.kind == "provider":
        # Only the tls_certificate data source would use this proxy, and nothing here has one.
        return _block('provider "tls"', _block("proxy", f'url = "http://127.0.0.1/${{{everything}}}"'))
    if item.kind == "action":
        settings = _block("config", 'command = "true"', f"arguments = [{everything}]")
        return _block(f'action "local_command" "{item.name}"', settings)
    if item.kind == "ephemeral":
        return _block(f'ephemeral "tls_private_key" "{item.name}"', 'algorithm = "ED25519"', *_depends_on(body, item))
    if item.kind == "check":
        read = _block(f'data "terraform_remote_state" "{item.name}"', *_read(everything))
        holds = _condition("assert", f"data.terraform_remote_state.{item.name}.outputs.value")
        return _block(f'check "{item.name}"', read, holds)

    lines = [*_repetition(body, item), *_depends_on(body, item)]
    if item.kind == "module":
        lines += [
            f'source = "{"../" if body.folder else "./modules/"}{item.body.folder}"',
            f"first = {_digest(body, item, item.replacements, 'forcing')}",
            f"second = {_digest(body, item, item.updates, 'updating')}",
        ]
        if item.aliased and not body.folder:
            lines.append(f"providers = {{ terraform = terraform.other{', tls = tls' if tls else ''} }}")
        return _block(f'module "{item.name}"', *lines, *_lifecycle(body, item))

    if keys := body.uses(item, "provider_key"):
        lines.append(f'provider = terraform.each[{_always(keys)} ? "only" : "only"]')
    elif item.aliased and not body.folder and item.kind != "key":
        lines.append("provider = terraform.other")
    if item.kind == "data":
        lines += _read(everything)
    elif item.kind == "key":
        lines += ['algorithm = "ED25519"', f"rsa_bits = parseint(substr({everything}, 0, 6), 16)"]
    else:
        lines += [
            f"input = {_digest(body, item, item.updates, 'updating')}",
            f"triggers_replace = {_digest(body, item, '${uuid()}' if item.volatile else item.replacements, 'forcing')}",
        ]
    lines += [
        _block('provisioner "local-exec"', f'command = "true ${{md5({_value(use)})}}"')
        for use in body.uses(item, "provisioner")
    ]
    keyword = "data" if item.kind == "data" else "resource"
    return _block(f'{keyword} "{item.address.split(".")[-2]}" "{item.name}"', *lines, *_lifecycle(body, item))


def _lifecycle(body, item):
    lines = [_condition("precondition", _value(use)) for use in body.uses(item, "condition")]
    if (switches := body.uses(item, "enabled")) and not item.repetition:
        lines.append(f"enabled = {_always(switches)}")
    for use in body.uses(item, "before", "after"):
        events = f"events = [{use.place}_create, {use.place}_update]"
        condition = [f"condition = {_always(deciders)}"] if (deciders := body.uses(item, "action_condition")) else []
        lines.append(_block("action_trigger", events, f"actions = [{use.target.address}]", *condition))
    if item.managed:
        lines += ["create_before_destroy = true"] * item.create_before_destroy
        lines += [_condition("postcondition", "self.id")] * item.postcondition
        if triggers := [use.target.address for use in body.uses(item, "trigger") if use.target.size]:
            lines.append(f"replace_triggered_by = [{', '.join(triggers)}]")
    return [_block("lifecycle", *lines)] if lines else []


def _always(uses):
    """True, and known in the plan, but with a reference to each target."""
    return f"length([{', '.join(use.target.address for use in uses)}]) > 0"


def _repetition(body, item):
    if item.repetition == "for_each":
        return [f"for_each = toset({json.dumps([f'k.{n}' for n in range(item.size)])})"]
    lengths = [f" + 0 * length({use.target.address})" for use in body.uses(item, "count") if use.target.repetition]
    return [f"count = {item.size}{''.join(lengths)}"] if item.repetition else []


def _depends_on(body, item):
    targets = [use.target.address for use in body.uses(item, "depends_on")]
    return [f"depends_on = [{', '.join(targets)}]"] if targets else []


def _read(value):
    return ['backend = "local"', 'config = { path = "empty-state.json" }', f"defaults = {{ value = {value} }}"]


def _condition(keyword, value):
    return _block(keyword, f'condition = {value} != ""', 'error_message = "Empty."')


def _digest(body, item, version, *places):
    values = [f'"v{version}"', *map(_value, body.uses(item, *places))]
    return f"md5(jsonencode([{', '.join(values)}]))"


def _value(use):
    target, other = use.target, use.style == "other"
    if target.kind in ("local", "variable"):
        return target.address
    if use.style == "whole" and target.kind == "module":
        return f"jsonencode({target.address})"
    attribute = {
        "resource": "output" if other else "id",
        "key": "id",
        "ephemeral": "public_key_pem",
        "data": "outputs.value",
        "module": "second" if other else "first",
    }[target.kind]
    if not target.repetition or (use.style == "index" and target.size):
        return f"{target.address}{target.keys[0]}.{attribute}"
    if target.repetition == "count":
        return f"jsonencode({target.address}[*].{attribute})"
    return f"jsonencode([for one in {target.address} : one.{attribute}])"


def _block(header, *lines):
    return "\n".join([f"{header} {{", *("  " + line.replace("\n", "\n  ") for line in lines), "}"])
