"""Random configurations, and random changes to them, from a seed."""

import copy
import json
import re
from dataclasses import dataclass, field

from tools.lab.configuration import Body, Item, Use, files

_REFERABLE = ("resource", "key", "data", "local", "module", "variable")


@dataclass
class Change:
    root: Body
    state: dict
    arguments: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)


class Generator:
    def __init__(self, rng, *, can_forget=True):
        self.rng = rng
        self.can_forget = can_forget
        self.names = 0
        # Each workspace has its own habits, so that plain ones are as common as tangled ones.
        self.tls = rng.random() < 0.45
        self.alias_share = rng.choice([0, 0.3, 0.5])
        self.flag_share = rng.choice([0, 0.15, 0.3, 0.3])
        self.module_weight = rng.choice([1, 3, 6])
        self.root_provider_ready = False

    def workspace(self):
        return self._body(self.rng.randint(4, 8), depth=0, may_have_provider=True)

    def apply_workspace(self, workspace):
        """A few are born with a cycle, through a check block in a module that something waits for."""
        while True:
            root = self.workspace()
            workspace.write(files(root))
            if not (run := workspace.run("apply", "-auto-approve")).cycle:
                assert run.ok, run.output
                return root

    def change(self, root, state):
        change = Change(copy.deepcopy(root), copy.deepcopy(state))
        for _, body, _ in change.root.walk():
            body.statements.clear()
        edits = {
            self._update: 3,
            self._replace: 6,
            self._remove: 3,
            self._remove_and_replace_dependency: 6,
            self._reverse: 4,
            self._add: 1,
            self._rewire: 2,
            self._toggle_flag: 2,
            self._resize: 2,
            self._switch_alias: 1,
            self._rename: 1,
            self._move: 2,
            self._forget: 2 * self.can_forget,
            self._taint: 1.5,
            self.depose: 2,
            self._refer_forward: 0.3,
            self._change_provider_source: 8 * self.tls,
            self._store_stale_dependency: 3,
            self._move_into_module: 1,
        }
        for edit in self.rng.choices(list(edits), list(edits.values()), k=self.rng.choice([1, 2, 3, 4, 6])):
            if subject := edit(change):
                change.steps.append(f"{edit.__name__.strip('_')} {subject}")
        option = self.rng.choices(["", "target", "replace"], [80, 14, 6])[0]
        if option != "replace" and self.rng.random() < 0.08:
            change.arguments.append("-destroy")
        if option and (instances := _instances(change.state)):
            for resource, instance in self.rng.sample(instances, min(len(instances), self.rng.randint(1, 2))):
                whole = option == "target" and self.rng.random() < 0.7
                address = _address(resource, {} if whole else instance)
                if whole and self.rng.random() < 0.4:
                    address = resource.get("module", address)
                change.arguments.append(f"-{option}={address}")
        return change

    def _name(self, kind):
        self.names += 1
        return f"{kind[0]}{self.names}"

    def _body(self, size, depth, may_have_provider):
        body = Body(self._name("folder") if depth else "")
        body.items += [Item("variable", name) for name in ("first", "second") if depth]
        has_provider = self.tls and may_have_provider and self.rng.random() < (0.4 if depth else 0.8)
        provider_at = self.rng.randrange(0 if depth else 1, max(1, size - 1)) if has_provider else None
        for index in range(size):
            if index == provider_at:
                body.items.append(self._wired(Item("provider", "tls"), body.items))
            # What a provider is configured from cannot itself use that provider.
            keys = self.tls and self._keys_allowed(provider_at, index, depth)
            body.items.append(self._item(body.items, depth, may_have_provider, keys))
        if self.rng.random() < 0.06 and may_have_provider:
            body.items.append(self._wired(Item("check", self._name("check")), body.items))
        for name in ("first", "second")[: 2 if depth else self.rng.randint(0, 1)]:
            body.items.append(self._wired(Item("output", name), body.items))
        return body

    def _keys_allowed(self, provider_at, index, depth):
        if not depth:
            self.root_provider_ready = provider_at is None or index >= provider_at
        return self.root_provider_ready if provider_at is None else index >= provider_at

    def _item(self, earlier, depth, may_have_provider, keys):
        rng = self.rng
        weights = {
            "resource": 10,
            "key": 7 * keys,
            "data": 1.5,
            "local": 1.2,
            "module": (self.module_weight, 2, 0)[depth],
        }
        kind = rng.choices(list(weights), list(weights.values()))[0]
        item = Item(kind, self._name(kind), aliased=rng.random() < self.alias_share)
        item.create_before_destroy = item.managed and rng.random() < self.flag_share
        item.postcondition = rng.random() < 0.05
        if kind != "local" and rng.random() < 0.45:
            item.repetition, item.size = rng.choice(["count", "for_each"]), rng.choice([0, 1, 1, 2, 2, 2, 2, 3])
        self._wired(item, earlier)
        if kind == "module":
            plain = not (item.repetition or item.aliased or any(use.place == "depends_on" for use in item.uses))
            item.body = self._body(rng.randint(2, 3), depth + 1, may_have_provider and plain)
        return item

    def _wired(self, item, earlier):
        targets = [other for other in earlier if other.kind in _REFERABLE]
        count = min(
            len(targets), self.rng.choice([1, 1, 1, 2, 2, 3] if item.kind == "output" else [0, 1, 1, 1, 1, 2, 2])
        )
        item.uses = [self._use(item, target) for target in self.rng.sample(targets, count)]
        return item

    def _use(self, item, target):
        is_resource = item.managed or item.kind == "data"
        can_wait = (is_resource or item.kind in ("module", "output")) and target.kind not in ("local", "variable")
        places = {
            "forcing": 10,
            "updating": 6,
            "depends_on": 4 * can_wait * (2 if item.kind in ("module", "data") else 1),
            "condition": 1.2 * is_resource,
            "provisioner": 0.7 * item.managed,
            "trigger": 1.2 * (item.managed and target.managed),
            "count": 3 * (item.repetition == "count" and target.managed and bool(target.repetition)),
        }
        place = self.rng.choices(list(places), list(places.values()))[0]
        return Use(target, place, self.rng.choices(["plain", "index", "other", "whole"], [4, 3, 3, 1])[0])

    def _pick(self, change, wanted):
        found = [(prefix, body, item) for prefix, body, item in change.root.walk() if wanted(item)]
        return self.rng.choice(found) if found else ("", None, None)

    def _edit(self, change, wanted, **fields):
        prefix, _, item = self._pick(change, wanted)
        for name, new in fields.items() if item else ():
            setattr(item, name, new(getattr(item, name)))
        return item and prefix + item.address

    def _update(self, change):
        return self._edit(change, lambda item: item.kind in _REFERABLE[:5], updates=lambda n: n + 1)

    def _replace(self, change):
        return self._edit(change, _is_block, replacements=lambda n: n + 1)

    def _toggle_flag(self, change):
        return self._edit(change, lambda item: item.managed, create_before_destroy=lambda flag: not flag)

    def _switch_alias(self, change):
        return self._edit(change, lambda item: item.kind == "resource", aliased=lambda flag: not flag)

    def _resize(self, change):
        return self._edit(
            change, lambda item: item.repetition, size=lambda n: self.rng.choice([0, n + 1, max(0, n - 1)])
        )

    def _rename(self, change):
        return self._edit(change, _is_block, name=self._name)

    def _move(self, change):
        prefix, body, item = self._pick(change, _is_block)
        if item:
            old, item.name = item.address, self._name(item.name)
            body.statements.append(_moved(old, item.address))
            return prefix + old
        return None

    def _remove(self, change):
        prefix, body, item = self._pick(change, _is_block)
        if item:
            body.items.remove(item)
        return item and prefix + item.address

    def _forget(self, change):
        prefix, body, item = self._pick(change, _is_block)
        if item:
            body.items.remove(item)
            body.statements.append(
                f"removed {{\n  from = {item.address}\n  lifecycle {{\n    destroy = false\n  }}\n}}"
            )
        return item and prefix + item.address

    def _remove_and_replace_dependency(self, change):
        def has_dependency(item):
            return _is_block(item) and any(_is_block(use.target) for use in item.uses)

        def is_prone(item):
            return has_dependency(item) and (item.create_before_destroy or item.kind in ("key", "module"))

        prefix, body, item = self._pick(change, is_prone)
        if not item:
            prefix, body, item = self._pick(change, has_dependency)
        if item:
            self.rng.choice([use.target for use in item.uses if _is_block(use.target)]).replacements += 1
            body.items.remove(item)
        return item and prefix + item.address

    def _reverse(self, change):
        prefix, _, item = self._pick(
            change, lambda item: _is_block(item) and any(_is_block(u.target) for u in item.uses)
        )
        if item:
            target = self.rng.choice([use.target for use in item.uses if _is_block(use.target)])
            item.uses = [use for use in item.uses if not _reaches(use.target, target)]
            target.uses.append(self._use(target, item))
            for end in (item, target):
                end.replacements += self.rng.random() < 0.6
        return item and prefix + item.address

    def _add(self, change):
        prefix, body, item = self._pick(change, _is_block)
        if item:
            new = Item("resource", self._name("new"), create_before_destroy=self.rng.random() < 0.5)
            self._wired(new, [other for other in body.items if not _reaches(other, item)])
            body.items.insert(body.items.index(item), new)
            item.uses += [self._use(item, new)] * self.rng.randint(0, 1)
        return item and prefix + new.address

    def _rewire(self, change):
        prefix, body, item = self._pick(change, lambda item: item.kind != "variable")
        if item:
            self._wired(item, [other for other in body.items if not _reaches(other, item)])
        return item and prefix + item.address

    def _refer_forward(self, change):
        prefix, body, item = self._pick(change, _is_block)
        if item and (others := [other for other in body.items if other.kind in _REFERABLE and other is not item]):
            item.uses.append(self._use(item, self.rng.choice(others)))
            return prefix + item.address
        return None

    def _move_into_module(self, change):
        prefix, body, call = self._pick(change, lambda item: item.kind == "module" and item.size)
        if call and (resources := [item for item in body.items if item.kind == "resource"]):
            item = self.rng.choice(resources)
            body.items.remove(item)
            call.body.items.append(self._wired(item, call.body.items))
            body.statements.append(_moved(item.address, f"{call.address}{call.keys[0]}.{item.address}"))
            return prefix + item.address
        return None

    def _change_provider_source(self, change):
        prefix, _, provider = self._pick(change, lambda item: item.kind == "provider" and item.uses)
        if provider:
            source = self.rng.choice(provider.uses).target
            source.updates += 1
            source.replacements += self.rng.random() < 0.5
            _, body, user = self._pick(change, lambda item: item.kind == "key")
            if user and self.rng.random() < 0.6:
                body.items.remove(user)
        return provider and prefix + source.address

    def _store_stale_dependency(self, change):
        """What an older configuration, or an apply that failed halfway, leaves in a state."""
        for resource, instance in self._one_instance(change):
            other, _ = self.rng.choice(_instances(change.state))
            block = re.sub(r"\[.*?\]", "", _address(other, {}))
            if block != re.sub(r"\[.*?\]", "", _address(resource, {})):
                instance["dependencies"] = sorted({*instance.get("dependencies", ()), block})
                return _address(resource, instance)
        return None

    def _taint(self, change):
        for resource, instance in self._one_instance(change):
            instance["status"] = "tainted"
            return _address(resource, instance)
        return None

    def depose(self, change):
        """What a create_before_destroy replacement leaves when its destroy step fails."""
        for resource, instance in self._one_instance(change):
            key = f"{self.rng.getrandbits(32):08x}"
            resource["instances"].append(instance | {"deposed": key, "create_before_destroy": True})
            return _address(resource, instance)
        return None

    def _one_instance(self, change):
        instances = _instances(change.state)
        return self.rng.sample(instances, min(1, len(instances)))


def _moved(old, new):
    return f"moved {{\n  from = {old}\n  to = {new}\n}}"


def _is_block(item):
    return item.managed or item.kind == "module"


def _reaches(start, goal):
    seen, pending = set(), [start]
    while pending:
        item = pending.pop()
        seen.add(item)
        pending += [use.target for use in item.uses if use.target not in seen]
    return goal in seen


def _instances(state):
    return [
        (resource, instance)
        for resource in state["resources"]
        for instance in resource["instances"]
        if resource["mode"] == "managed" and "deposed" not in instance
    ]


def _address(resource, instance):
    key = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
    return f"{resource.get('module', '')}.{resource['type']}.{resource['name']}{key}".lstrip(".")
