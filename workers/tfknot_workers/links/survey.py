"""`tfknot fleet`: reads every state once, and needs no database."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tfknot.errors import InputError, NotAnArtifactError
from tfknot.fleet.report import FleetReport, FleetWorkspace, fleet_report
from tfknot.model import Artifact, Configuration, Diagnostic
from tfknot.options import Limits
from tfknot.readers.reader import open_input
from tfknot.readers.state.connections import RemoteRead, StateOutputs, read_outputs
from tfknot.report.links import WorkspaceLink
from tfknot.wording import listed
from tfknot_connectors.backends import GoneError, SourceError, StateSource
from tfknot_connectors.backends.base import LOCK_ENDING, OutOfReachError, check_start
from tfknot_connectors.backends.layout import kind_by_name
from tfknot_connectors.backends.source import SourceSettings, is_watched
from tfknot_workers.links.comparing import LinkEnds, Place, judged
from tfknot_workers.links.locating import target_of
from tfknot_workers.settings import Settings

_DOWNLOADS_AT_ONCE = 8


@dataclass(frozen=True, repr=False)
class _State:
    source: SourceSettings
    key: str
    lineage: str | None = None
    outputs: StateOutputs = field(default_factory=StateOutputs)
    error: str | None = None


class Survey:
    """Reads all the states of the sources once, and reports on the links between them."""

    def __init__(self, settings: Settings, progress: Callable[[str], None] = lambda _: None) -> None:
        """Raises `InputError` if a source cannot be listed: a state that was not seen would look deleted."""
        self._settings = settings
        self._listed: set[Place] = set()
        self._notes: list[Diagnostic] = []
        self._out_of_reach: dict[str, str] = {}
        self._states = {
            (source.name, state.key): state for source in settings.sources for state in self._read(source, progress)
        }
        self._outputs = {place: state.outputs for place, state in self._states.items()}
        self._key_counts = Counter(key for _, key in self._states)
        self._parameters = {
            parameter.arn: (place, parameter)
            for place, state in self._states.items()
            for parameter in state.outputs.connections.parameters
        }

    def report(
        self,
        configurations: Mapping[str, Configuration],
        plans: Sequence[tuple[str, Artifact]],
        terragrunt: Sequence[Path],
    ) -> FleetReport:
        """`configurations` and `plans` go by their workspace's key. A plan with none is placed by its lineage."""
        workspaces = [
            FleetWorkspace(key=self._name(*place), source=place[0], error=state.error)
            for place, state in sorted(self._states.items())
        ]
        if not all(plan.plan for _, plan in plans):
            raise InputError("--plan takes a saved plan")
        named = {*configurations, *(key for key, _ in plans if key)}
        if unknown := sorted(named - {workspace.key for workspace in workspaces}):
            raise InputError(f"no state has the key {listed(unknown)}")
        reads = ((place, read) for place in sorted(self._states) for read in self._outputs[place].connections.reads)
        links = list(dict.fromkeys(self._judged(place, read) for place, read in reads))
        links += [link for folder in terragrunt for link in self._terragrunt_links(folder)]
        unread = (place for place, state in self._states.items() if state.outputs.own is None and not state.error)
        opaque = [self._name(*place) for place in unread]
        notes = [Diagnostic.of("state-too-old", keys=listed(opaque))] if opaque else []
        owned = [(key or self._owner(plan), plan) for key, plan in plans]
        return fleet_report(workspaces, links, configurations, owned, [*self._notes, *notes])

    def _read(self, settings: SourceSettings, progress: Callable[[str], None]) -> Iterator[_State]:
        with closing(settings.open()) as source, ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            progress(f"Listing {settings.name}")
            keys = list(self._keys(source))
            self._listed.update((settings.name, key) for key in keys)
            progress(f"Reading {len(keys):,} objects of {settings.name}")
            yield from filter(None, pool.map(partial(_read_state, source, self._settings.limits), keys))

    def _keys(self, source: StateSource) -> Iterator[str]:
        try:
            for page in source.pages():
                yield from (item.key for item in page if not item.key.endswith(LOCK_ENDING))
        except OutOfReachError as error:
            self._out_of_reach[source.settings.name] = error.prefix
            self._notes.append(Diagnostic.of("prefix-not-listed", source=source.settings.name, reason=str(error)))
        except SourceError as error:
            raise InputError(str(error)) from None

    def _name(self, source: str, key: str) -> str:
        """Only a key that several sources have needs its source's name."""
        return f"{source}/{key}" if self._key_counts[key] > ((source, key) in self._states) else key

    def _judged(self, consumer: Place, read: RemoteRead) -> WorkspaceLink:
        ends = self._ends(consumer, read)
        link = read.link(self._name(*consumer), ends.producer and self._name(*ends.producer))
        # A state with no output at all was not applied yet, and mocks stand in for it.
        if read.kind == "terragrunt" and not (ends.producer and self._outputs[ends.producer].own):
            link = replace(link, awaited=read.outputs)
        return judged(link, ends, self._outputs.get, read.parameter.version if read.parameter else None)

    def _ends(self, consumer: Place, read: RemoteRead) -> LinkEnds:
        if read.parameter and (managed := self._parameters.get(read.parameter.arn)):
            return LinkEnds(consumer, managed[0], parameter=managed[1])
        if not (target := target_of(self._settings, self._states[consumer].source, consumer[1], read)):
            return LinkEnds(consumer, None)
        places = self._settings.places_of(target.locator)
        producer = self._state_among(places)
        is_gone = not producer and target.is_certain and places and all(map(self._would_be_listed, places))
        return LinkEnds(consumer, places[0] if is_gone else producer)

    def _terragrunt_links(self, folder: Path) -> Iterator[WorkspaceLink]:
        from tfknot_workers.links.terragrunt import read_dependencies

        dependencies, problems = read_dependencies(folder, self._settings.limits)
        self._notes += problems
        for unit_state, read in dependencies:
            if consumer := unit_state and self._state_among(self._settings.places_of(unit_state)):
                yield self._judged(consumer, read)
            else:
                self._notes.append(Diagnostic.of("unit-without-state", read.address))

    def _state_among(self, places: Sequence[Place]) -> Place | None:
        return next((place for place in places if place in self._states), None)

    def _would_be_listed(self, place: Place) -> bool:
        name, key = place
        source, hidden = self._settings.source(name), self._out_of_reach.get(name)
        is_hidden = hidden is not None and key.startswith(hidden)
        if not source or source.hides_what_is_denied:
            return False
        return is_watched(source, key) and not is_hidden and place not in self._listed

    def _owner(self, plan: Artifact) -> str:
        lineage = plan.state.lineage if plan.state else None
        owners = [place for place, state in self._states.items() if lineage and state.lineage == lineage]
        if len(owners) > 1 and plan.plan and plan.plan.locator:
            owners = [place for place in owners if place in self._settings.places_of(plan.plan.locator)]
        if len(owners) != 1:
            raise InputError("a plan does not show which state it is for: give the state's key, as in --plan KEY=FILE")
        return self._name(*owners[0])


def _read_state(source: StateSource, limits: Limits, key: str) -> _State | None:
    """None for what is no state."""
    named = "state" if source.holds_only_states else kind_by_name(key)
    if named in ("plan", "archive"):
        return None
    try:
        data = source.get(key, limits.size).data
        if not named:
            check_start(data)
        opened = open_input(data, limits=limits, keys=source.keys)
    except GoneError:
        return None
    except (InputError, SourceError) as error:
        is_something_else = isinstance(error, NotAnArtifactError) and not named
        return None if is_something_else else _State(source.settings, key, error=str(error))
    state = opened.artifact.state
    if not state or opened.artifact.plan:
        return None
    return _State(source.settings, key, state.lineage, read_outputs(opened.state_text))
