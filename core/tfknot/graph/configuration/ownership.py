"""Whose code a block is. A team edits its root and local modules, but not what comes from a registry or from git."""

from collections.abc import Iterable

from tfknot.addrs import enclosing_modules, join, module_of, without_keys
from tfknot.model import Configuration

_INSTALLED = ".terraform/modules/"


class Ownership:
    """Tells the team's own code from that of remote modules, which the team cannot edit.

    Without a configuration no source is known, and everything counts as the team's.
    """

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._modules = configuration.modules

    def remote_call(self, address: str) -> str:
        """The team's own call, such as `module.eks`, of the remote module in which this stands. Empty for their code.

        The address is that of anything in a module. A call stands in its caller, so `module.eks` itself is the team's.
        """
        return self.remote_call_around(module_of(without_keys(address)))

    def remote_call_around(self, module: str) -> str:
        """The same for what stands in the module at this path."""
        return next(filter(self._is_remote, enclosing_modules(module)), "")

    def is_own(self, address: str) -> bool:
        return not self.remote_call(address)

    def first_remote_call(self, addresses: Iterable[str]) -> str:
        """Empty if all of these are the team's own."""
        return next(filter(None, map(self.remote_call, addresses)), "")

    def upgraded_calls(self, orphans: Iterable[str], base: Configuration | None) -> frozenset[str]:
        """The team's calls of remote modules that get another version. With no base, `init` and the state tell."""
        # Only another version can take a block out of a module that is still called.
        paths = [*map(module_of, orphans), *self._configuration.outgrown]
        if base and base.complete and self._configuration.complete:
            before = _versions(base)
            paths += (path for path, new in _versions(self._configuration).items() if before.get(path, new) != new)
        return frozenset(filter(None, map(self.remote_call_around, paths)))

    def _is_remote(self, path: str) -> bool:
        call = self._configuration.declaration(path)
        if call and call.source:
            return not call.source.startswith(("./", "../"))
        # A source is left out where it may hold a credential, and release 0.1.0 stored none.
        contents = self._modules[path].declarations.values() if path in self._modules else ()
        return next((_INSTALLED in item.file for item in contents if item.file), False)


def _versions(configuration: Configuration) -> dict[str, tuple[str, str]]:
    """What release 0.1.0 stored has no sources, and so shows no change."""
    calls = configuration.all_declarations()
    return {join(path, call.name): (call.source, call.version) for path, call in calls if call.source}
