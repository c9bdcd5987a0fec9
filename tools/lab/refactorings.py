"""Refactors random configurations, applies tfknot's `moved` patch, and asks a real engine what is left.

    python -m tools.lab.refactorings [--seeds 0:50] [--engine terraform@1.15.5] [--saved]

Each object is drawn once and written twice, so the lab knows which one each address holds. Some are removed, added
or given another trigger on the way, and no patch may move those. `--saved` takes the blocks from the saved plan.
"""

import argparse
import json
import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import tfknot
from tools.lab.driver import ENGINES, Workspace
from tools.lab.patches import git_apply

MODULES = ("", "", "module.a", "module.b", "module.a.module.c")
WORDS = ("red", "green", "blue", "grey", "pink")


@dataclass(frozen=True)
class Resource:
    """One block. Each of its items is an object, whose arguments do not depend on how the block is written."""

    number: int
    kind: str
    name: str
    module: str
    items: tuple[str, ...]
    form: str
    """`single`, `count`, or a template for the keys of a for_each."""
    parent: int | None
    version: int = 1
    """Another version is another object."""
    note: str = ""
    """It can be updated in place."""

    def key(self, item):
        if self.form == "single":
            return ""
        return f"[{self.items.index(item)}]" if self.form == "count" else f'["{self.form.format(item)}"]'


@dataclass(frozen=True)
class Layout:
    resources: tuple[Resource, ...]
    names: dict[str, str]
    """The name under which each module is called."""
    keys: dict[str, str]
    """The key of its only instance."""

    def instance(self, module):
        steps = module.split(".")[1::2]
        return "".join(f"module.{self.names.get(step, step)}{self.keys.get(step, '')}." for step in steps)

    def objects(self):
        """What each address holds. An object is also another one if its parent is."""
        by_number = {item.number: item for item in self.resources}

        def identity(resource, item):
            parent = by_number.get(resource.parent)
            above = parent and identity(parent, item if item in parent.items else parent.items[0])
            return resource.number, resource.version, item, above

        return {
            f"{self.instance(x.module)}{x.kind}.{x.name}{x.key(item)}": identity(x, item)
            for x in self.resources
            for item in x.items
        }

    def files(self):
        texts = defaultdict(str, {"": ""})
        by_number = {item.number: item for item in self.resources}
        for resource in self.resources:
            texts[resource.module] += self._block(resource, by_number.get(resource.parent))
        if "module.a.module.c" in texts:
            texts["module.a"] += ""
        for module in filter(None, list(texts)):
            caller, _, step = module.rpartition("module.")
            repetition = {"": "", "[0]": "count = 1"}.get(self.keys.get(step, ""), 'for_each = toset(["main"])')
            source = f"../{step}" if caller else f"./modules/{step}"
            texts[caller[:-1]] += f'module "{self.names.get(step, step)}" {{\n source = "{source}"\n {repetition}\n'
            texts[caller[:-1]] += f" ids = {'var.ids' if caller else 'local.ids'}\n}}\n"
            texts[module] += 'variable "ids" {}\n'
        roots = (x for x in self.resources if not x.module and x.parent is None)
        texts[""] += f"locals {{\n ids = {{ {', '.join(f'r{x.number} = {_ids(x)}' for x in roots)} }}\n}}\n"
        return {f"modules/{name[-1]}/main.tf" if name else "main.tf": text for name, text in texts.items()}

    def _block(self, resource, parent):
        items = json.dumps(resource.items)
        repetition, item = {
            "single": ("", f'"{resource.items[0]}"'),
            "count": (f"count = {len(resource.items)}", f"{items}[count.index]"),
        }.get(resource.form) or (
            f'for_each = {{ for x in {items} : "{resource.form.format("${x}")}" => x }}',
            "each.value",
        )
        triggers = f'what = "r{resource.number}v{resource.version}", item = {item}'
        if parent:
            ids = _ids(parent) if parent.module == resource.module else f"var.ids.r{parent.number}"
            triggers += f', parent = lookup({ids}, {item}, {ids}["{parent.items[0]}"])'
            # A third of the dependents have nothing but the reference to tell their objects apart.
            triggers = triggers.replace(f", item = {item}", "") if _is_bare(resource, parent) else triggers
        if resource.kind == "null_resource":
            arguments = f"triggers = {{ {triggers} }}"
        else:
            arguments = f'triggers_replace = {{ {triggers} }}\n input = "{resource.note}"'
        return f'resource "{resource.kind}" "{resource.name}" {{\n {repetition}\n {arguments}\n}}\n'


def _is_bare(resource, parent):
    return resource.number % 3 == 1 and set(resource.items) <= set(parent.items)


def _ids(resource):
    address = f"{resource.kind}.{resource.name}"
    return "{ " + ", ".join(f"{item} = {address}{resource.key(item)}.id" for item in resource.items) + " }"


def _can_refer(resource, parent):
    return parent.module == resource.module or (not parent.module and parent.parent is None)


def draw(rng):
    resources = []
    for number in range(rng.randint(3, 7)):
        form = rng.choice(("single", "single", "count", "count", "{}"))
        items = WORDS[: 1 if form == "single" else rng.randint(1, 3)]
        kind = "null_resource" if rng.random() < 0.15 else "terraform_data"
        resource = Resource(number, kind, f"r{number}", rng.choice(MODULES), items, form, None)
        parents = [x.number for x in resources if _can_refer(resource, x)]
        resources.append(replace(resource, parent=rng.choice(parents)) if parents and rng.random() < 0.7 else resource)
    return Layout(tuple(resources), {}, {})


def refactor(layout, rng):
    resources, names, keys = list(layout.resources), {}, {}
    for _ in range(rng.randint(2, 5)):
        at = rng.randrange(len(resources))
        old, step = resources[at], rng.choice("abc")
        match rng.choice(("rename", "rename", "move", "move", "rekey", "rekey", "call", "repeat", "other", "note")):
            case "rename":
                resources[at] = replace(old, name=f"new{old.number}")
            case "move":
                moved = [*resources[:at], replace(old, module=rng.choice(MODULES)), *resources[at + 1 :]]
                if all(x.parent is None or _can_refer(x, moved[x.parent]) for x in moved):
                    resources = moved
            case "rekey":
                resources[at] = replace(old, form=rng.choice(("{}", "key-{}", "{}_1")))
            case "call":
                names[step] = f"{step}_renamed"
            case "repeat":
                keys[step] = rng.choice(("[0]", '["main"]'))
            case "other":
                resources[at] = replace(old, version=2, name=rng.choice((old.name, f"other{old.number}")))
            case "note":
                resources[at] = replace(old, note="edited", name=f"new{old.number}")
    last = resources[-1]
    if last.form not in ("single", "count") and last.parent is None:
        resources[-1] = replace(last, items=(*last.items[1:], WORDS[-1]))
    return Layout(tuple(resources), names, keys)


def verdict(seed, engine, folder, *, from_saved_plan=False):
    rng = random.Random(seed)
    before = draw(rng)
    after = refactor(before, rng)
    had, has = before.objects(), after.objects()
    workspace = Workspace(engine, folder)
    workspace.write(before.files())
    workspace.must("init")
    workspace.must("apply", "-auto-approve")
    workspace.write(after.files())
    workspace.must("get")
    if from_saved_plan:
        workspace.must("plan", "-out=plan")
    source = workspace.folder / "plan" if from_saved_plan else workspace.state
    report = tfknot.analyze(source, config=workspace.folder, engine=engine, patches=True)
    fixes = [fix for item in report.findings for fix in item.fixes if fix.kind == "add-moved"]
    for patch in {fix.patch for fix in fixes if fix.patch}:
        git_apply(workspace.folder, patch)
    for text in (text for fix in fixes if from_saved_plan for text in "\n".join(fix.code).split("\n\n")):
        comment = text.partition("\n")[0]
        step = comment.rpartition(".")[2][0] if comment.startswith("#") else ""
        with (workspace.folder / (f"modules/{step}" if step else "") / "moved.tf").open("a") as file:
            file.write(f"{text}\n")
    if not (run := workspace.run("plan", "-out=plan")).ok:
        return "refused", run.output
    changes = json.loads(workspace.must("show", "-json", "plan").output)["resource_changes"]
    kept, wrong = set(), []
    for change in changes:
        address, actions = change["address"], change["change"]["actions"]
        old = change.get("previous_address", address)
        if "create" not in actions and "delete" not in actions:
            kept.add(had[old])
        # The engine itself moves a resource or a call that gains count.
        if old.replace("[0]", "") != address.replace("[0]", "") and address in has and had[old] != has[address]:
            wrong.append(f"{old} to {address}")
    lost = [address for address, identity in has.items() if identity in had.values() and identity not in kept]
    if wrong:
        return "moves a different object", wrong
    return ("leaves a needless destroy", lost) if lost else ("cured" if fixes else "needs no patch", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", default="0:50")
    parser.add_argument("--engine", choices=ENGINES, default="terraform@1.15.5")
    parser.add_argument("--saved", action="store_true")
    options = parser.parse_args()
    totals = Counter()
    for seed in range(*map(int, options.seeds.split(":"))):
        with tempfile.TemporaryDirectory() as folder:
            found, detail = verdict(seed, options.engine, folder, from_saved_plan=options.saved)
        totals[found] += 1
        if detail:
            print(f"seed {seed}: {found}: {detail}", flush=True)
    print(options.engine, ", ".join(f"{found}: {count}" for found, count in totals.most_common()))


if __name__ == "__main__":
    main()
