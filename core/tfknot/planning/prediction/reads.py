"""Reads the instances of data sources, from their stored results, or puts the reads off as the engine does."""

import posixpath
from collections import defaultdict
from dataclasses import replace as with_fields
from functools import cached_property

from tfknot.addrs import Address, Key, Resource, is_managed, join, resource_type
from tfknot.hcl.syntax import Body
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.values import (
    OpenObject,
    Unknown,
    UnseenCause,
    Value,
    derived,
    holds_unknown,
    is_known,
    summary,
    unseen,
)
from tfknot.model import ResourceChange
from tfknot.planning.prediction.context import Revision, WalkContext
from tfknot.planning.prediction.expansion import Expansion
from tfknot.planning.prediction.file_reads import (
    MISSING,
    NEED_THEIR_PATH,
    digests_of_inputs,
    read_local_file,
    strings_in,
)
from tfknot.planning.prediction.gaps import doubt_from
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.outcomes import Awaited, Pending
from tfknot.planning.prediction.stored import StoredInstance
from tfknot.providers.arguments import Object
from tfknot.providers.objects import opened
from tfknot.providers.planning import Applied, Provider
from tfknot.readers.configuration.declarations import META_ARGUMENTS

_MOST_OTHER_RESULTS = 50


class DataSources:
    """Gives each data source of one walk its result, and notes the reads that wait for the apply."""

    def __init__(self, context: WalkContext) -> None:
        self._context = context
        self._awaited: dict[Resource, Awaited] = {}
        self._results: dict[StoredInstance, Object | None] = {}
        self._lacking: dict[StoredInstance, list[str]] = {}
        """The attributes that the provider has gained since the result was stored. A new read gives them values."""

    def read(self, module: ModuleScope, name: str, body: Body, expansion: Expansion) -> Value:
        values: dict[Key, Value] = {}
        for key in expansion.items:
            configuration = evaluate_body(module.scope, body, expansion.bindings(key), META_ARGUMENTS)
            self._context.outcomes.notice(configuration)
            if body.type == "ephemeral":
                values[key] = opened(configuration, unseen(UnseenCause("read", body.labels[0]), configuration))
            else:
                block, address = Resource(join(module.path, name)), Address(module.address, name, key)
                result = self._instance(block, address, configuration)
                values[key] = self._context.visible(block, result, configuration)
        return expansion.collect(values)

    def _instance(self, block: Resource, address: Address, configuration: Object) -> Object:
        context = self._context
        spelled = context.plan_graph.graph.providers[block]
        provider = context.providers.get(spelled)
        stored = context.stored.of(block, address.module).get(address.key)
        base = context.applied(stored, Applied(configuration, provider))
        deferred, reason, causes = self._deferral(block, address, configuration)
        if deferred < Pending.LIKELY:
            context.outcomes.reads.append(address)
        if context.plan_graph.graph.declarations[block].check:
            # It is read again in the apply, whether or not it could be read now.
            deferred, reason = Pending.YES, "read_because_check_nested"
        if not deferred:
            return self._result(block, stored, configuration, base)

        unknown = provider.request(resource_type(block), configuration).deferred()
        change = ResourceChange(
            block,
            address.module,
            address.key,
            "read" if deferred >= Pending.LIKELY else "no-op",
            spelled,
            managed=False,
            reason=reason,
            unknown=tuple(name for name, value in unknown.items() if holds_unknown(value)),
            alternatives={Pending.LIKELY: ("no-op",), Pending.UNLIKELY: ("read",)}.get(deferred, ()),  # type: ignore[arg-type]
            doubt=doubt_from(causes) if deferred < Pending.YES else "",
        )
        context.outcomes.add(change, causes)
        return unknown if deferred == Pending.YES else _maybe_unknown(unknown, address, causes)

    def _deferral(
        self, block: Resource, address: Address, configuration: Object
    ) -> tuple[Pending, str, set[UnseenCause]]:
        context = self._context
        held = summary(configuration)
        if held.unknown:
            return Pending.YES, "read_because_config_unknown", set()
        if block not in self._awaited:
            self._awaited[block] = context.outcomes.awaited_by(block)
        awaited = self._awaited[block]
        pending = Pending.NO if context.reads_at_once else awaited.pending_for(address.module)
        if not pending and held.may_be_unknown:
            return Pending.UNLIKELY, "read_because_config_unknown", set(held.causes)
        return pending, "read_because_dependency_pending", awaited.causes

    def _result(
        self, block: Resource, stored: StoredInstance | None, configuration: Object, base: Applied | None
    ) -> Object:
        kind, spelled = resource_type(block), self._context.plan_graph.graph.providers[block]
        provider = self._context.providers.get(spelled)
        reads_other_files = stored and self._reads_other_files(block, stored, configuration)
        if file := read_local_file(kind, configuration, self._context.environment.files):
            return file
        if reads_other_files:
            return provider.request(kind, configuration).result(None, " for the present files")
        last = self._decoded(provider, kind, stored) if stored else None
        is_comparable = self._context.is_base and is_known(configuration)
        if stored and last and is_comparable and not provider.request(kind, configuration).is_answered_by(last):
            self._context.note_contradiction(stored)
        if last is None:
            # A read that is new or has moved is answered by any other that asked the same.
            for other in self._by_type[spelled, kind]:
                found = self._decoded(provider, kind, other)
                if found and provider.request(kind, configuration).is_answered_by(found):
                    stored, last = other, found
                    break
        result = provider.read(kind, configuration, last, base=base)
        if stored and last and (lacking := [name for name in self._lacking[stored] if result.get(name) is None]):
            fresh = provider.read(kind, configuration, None)
            return result | {name: fresh.get(name) for name in lacking}
        return result

    def _reads_other_files(self, block: Resource, stored: StoredInstance, configuration: Object) -> bool:
        """Whether its files may not be those of its stored result. Only a base can show that they are."""
        context, kind = self._context, resource_type(block)
        if context.secrecy or not (digests := digests_of_inputs(kind, configuration, context.environment.files)):
            return False
        context.evaluated.file_digests[stored] = digests
        if context.base is None:
            return any(digests.values())
        earlier = context.base.file_digests.get(stored, {})
        changed = [digest for path, digest in digests.items() if earlier.get(path) not in (None, MISSING, digest)]
        if kind in NEED_THEIR_PATH:
            # The base could not be applied without its path, so one that it lacks is the output of a build.
            if MISSING in changed:
                context.outcomes.lost_files.add(block)
            return bool(changed)
        gained = (path for path, digest in digests.items() if digest and earlier.get(path) == MISSING)
        return bool(changed) or any(self._is_new(path, stored, context.base.revision) for path in gained)

    def _is_new(self, path: str, stored: StoredInstance, base: Revision) -> bool:
        """Of a path that the base lacks. One that the last result names was there, as the output of a build."""
        if any(f"{text}/".startswith(f"{path}/") for text in strings_in((stored.attributes() or {}).get("result"))):
            return False
        files, locator = self._context.environment.files, base.loaded.locator
        if not (files and locator and (is_left_out := locator.directory.is_left_out)):
            return True
        return not is_left_out(posixpath.relpath(path, files.root) if posixpath.isabs(path) else path)

    def _decoded(self, provider: Provider, kind: str, stored: StoredInstance) -> Object | None:
        if stored not in self._results:
            attributes = stored.attributes()
            self._results[stored] = None if attributes is None else provider.stored_value("data", kind, attributes)
            self._lacking[stored] = [name for name in self._results[stored] or () if name not in (attributes or ())]
        return self._results[stored]

    @cached_property
    def _by_type(self) -> dict[tuple[str, str], list[StoredInstance]]:
        found: dict[tuple[str, str], list[StoredInstance]] = defaultdict(list)
        index = self._context.stored
        for block in (block for block in index.blocks if not is_managed(block)):
            for _, instance in index.instances(block):
                alike = found[instance.objects.provider, resource_type(block)]
                if len(alike) < _MOST_OTHER_RESULTS:
                    alike.append(instance)
        return found


def _maybe_unknown(deferred: Object, address: Address, causes: set[UnseenCause]) -> Object:
    """The value of a read that may or may not be put off."""
    hidden = with_fields(derived("deferred", str(address)), causes=frozenset(causes), may_be_unknown=True)
    values: Object = {
        name: derived("index", hidden, name) if isinstance(value, Unknown) else value
        for name, value in deferred.items()
    }
    return OpenObject(values, hidden) if isinstance(deferred, OpenObject) else values
