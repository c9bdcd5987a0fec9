"""Adds what only newer engines have to the generated configurations, for the engine that accepts it."""

from tools.lab.configuration import Item, Use
from tools.lab.generator import Generator

ENGINES = ("terraform@1.15.5", "opentofu@1.11.5")


class NewerGenerator(Generator):
    def __init__(self, rng, engine):
        super().__init__(rng)
        self.is_opentofu = engine.startswith("opentofu")

    def workspace(self):
        root = super().workspace()
        additions = (self._enable, self._pick_provider) if self.is_opentofu else (self._trigger, self._trigger)
        for add in (*additions, self._ephemeral):
            add(root, anywhere=False)
        return root

    def change(self, root, state):
        change = super().change(root, state)
        additions = [self._enable, self._pick_provider] if self.is_opentofu else [self._trigger] * 2
        for add in self.rng.sample([*additions, self._check, self._import, None, None, None], 2):
            if add and (subject := add(change.root, anywhere=self.rng.random() < 0.4)):
                change.steps.append(f"{add.__name__.strip('_')} {subject}")
        if self.is_opentofu:
            change.arguments = [self._maybe_exclude(argument) for argument in change.arguments[-1:]]
            for body in _bodies(change.root):
                body.statements = [self._maybe_drop_lifecycle(text) for text in body.statements]
        return change

    def _maybe_exclude(self, argument):
        return argument.replace("-target=", "-exclude=") if self.rng.random() < 0.6 else argument

    def _maybe_drop_lifecycle(self, statement):
        return statement.partition("  lifecycle")[0] + "}" if statement.startswith("removed") else statement

    def _pair(self, bodies, wanted, anywhere):
        """An item, and a resource of its module for it to refer to. A later one may well close a loop."""
        pairs = [
            (body, item, other)
            for body in bodies
            for position, item in enumerate(body.items)
            if wanted(item)
            for other in (body.items if anywhere else body.items[:position])
            if other.managed and other is not item
        ]
        return self.rng.choice(pairs) if pairs else (None, None, None)

    def _trigger(self, root, anywhere):
        body, item, source = self._pair(_bodies(root), lambda item: item.managed, anywhere)
        if item:
            action = Item("action", self._name("action"), [Use(source)])
            body.items.append(action)
            item.uses.append(Use(action, self.rng.choice(["before", "before", "after"])))
            if self.rng.random() < 0.3:
                action.uses.clear()
                item.uses.append(Use(source, "action_condition"))
        return item and item.address

    def _enable(self, root, anywhere):
        # A module that holds a provider cannot be switched off.
        def can_be_enabled(item):
            is_plain_module = item.body and all(inner.kind != "provider" for _, _, inner in item.body.walk())
            return not item.repetition and (item.managed or is_plain_module)

        _, item, source = self._pair(_bodies(root), can_be_enabled, anywhere)
        if item:
            item.uses.append(Use(source, "enabled"))
        return item and item.address

    def _pick_provider(self, root, anywhere):
        _, item, source = self._pair([root], lambda item: item.kind == "resource", anywhere)
        if item:
            item.uses.append(Use(source, "provider_key"))
        return item and item.address

    def _ephemeral(self, root, anywhere):
        body, item, source = self._pair(_bodies(root), lambda item: item.kind in ("provider", "resource"), anywhere)
        if item:
            secret = Item("ephemeral", self._name("ephemeral"), [Use(source, "depends_on")])
            body.items.append(secret)
            item.uses.append(Use(secret, "forcing" if item.kind == "provider" else "depends_on"))
        return item and item.address

    def _check(self, root, anywhere):
        """One that reads a new resource, so that its read has another reason than being in a check."""
        calls = [item for item in root.items if item.body and not item.repetition]
        if not calls:
            return None
        body = self.rng.choice(calls).body
        new = Item("resource", self._name("new"))
        body.items += [new, Item("check", self._name("check"), [Use(new)])]
        return body.items[-1].address

    def _import(self, root, anywhere):
        """Into an instance that exists, so that only the reference in its key has any effect."""
        _, item, source = self._pair(
            [root], lambda item: item.kind == "resource" and item.repetition == "count" and item.size, anywhere
        )
        if item and self.is_opentofu:
            root.statements.append(f'import {{\n  to = {item.address}[0 * length([{source.address}])]\n  id = "x"\n}}')
            return item.address
        return None


def _bodies(root):
    return [root, *(item.body for _, _, item in root.walk() if item.body)]
