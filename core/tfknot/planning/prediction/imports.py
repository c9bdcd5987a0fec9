"""Which instances the `import` blocks fill."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

from tfknot.addrs import Address, Resource, child_instance, join
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.access import items_of
from tfknot.lang.errors import EvaluationError
from tfknot.lang.loops import Bindings
from tfknot.options import Limits
from tfknot.planning.prediction.lifecycle import import_target
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.readers.configuration.loader import LoadedConfiguration


class Imports:
    """Works out the targets and ids of a configuration's `import` blocks."""

    def __init__(
        self, loaded: LoadedConfiguration, instances: Callable[[str], list[ModuleScope]], limits: Limits
    ) -> None:
        self._instances = instances
        self._limits = limits
        self._blocks: dict[str, list[tuple[str, Body]]] = defaultdict(list)
        self._targets: dict[Resource, set[Address] | None] = {}
        for path, module in loaded.modules.items():
            for body in module.merged.others:
                if body.type == "import" and "to" in body.attributes:
                    # An address that the engine refuses is reported where the text is checked.
                    with suppress(EvaluationError):
                        target = import_target(body.attributes["to"], lambda _: 0, limits)
                        self._blocks[join(path, target.block)].append((path, body))

    def fills(self, block: Resource, address: Address) -> bool:
        """Where a block's imports cannot be worked out, any of its new instances may be one."""
        if block not in self._blocks:
            return False
        if block not in self._targets:
            try:
                self._targets[block] = {address for address, *_ in self._each(block, self._instances)}
            except EvaluationError:
                self._targets[block] = None
        targets = self._targets[block]
        return targets is None or address in targets

    def ids(
        self, block: Resource, imported: Collection[Address], instances: Callable[[str], list[ModuleScope]]
    ) -> Iterator[tuple[ModuleScope, Attribute, Bindings]]:
        """The `id` arguments for these instances, as far as their blocks can be worked out."""
        with suppress(EvaluationError):
            for address, module, body, bindings in self._each(block, instances) if imported else ():
                if address in imported and "id" in body.attributes:
                    yield module, body.attributes["id"], bindings

    def _each(
        self, block: Resource, instances: Callable[[str], list[ModuleScope]]
    ) -> Iterator[tuple[Address, ModuleScope, Body, Bindings]]:
        for path, body in self._blocks[block]:
            for module in instances(path):
                for bindings in _repetitions(module, body):
                    evaluate = partial(module.scope.evaluate, bindings=bindings)
                    target = import_target(body.attributes["to"], evaluate, self._limits)
                    yield target._replace(module=child_instance(module.address, target.module)), module, body, bindings


def _repetitions(module: ModuleScope, body: Body) -> list[Bindings]:
    """Unlike that of a resource, the for_each of an import can be a list."""
    if "for_each" not in body.attributes:
        return [{}]
    items = module.scope.evaluate(body.attributes["for_each"].expression, {})
    return [{"each": {"key": key, "value": value}} for key, value in items_of(items)]
