"""Hears of changes between polls, so that an apply is seen within seconds. Polls find whatever an event missed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tfknot_workers.context import Context
from tfknot_workers.polling import Poller


class Listener:
    """Reads one queue for all the sources that share it, since each message is delivered only once."""

    def __init__(self, context: Context, pollers: Sequence[Poller]) -> None:
        self._context = context
        self._pollers = pollers
        self.sources = [poller.source.name for poller in pollers]
        self.name = f"events of {', '.join(self.sources)}"

    def listen(self) -> None:
        with self._context.source(self._pollers[0].source.name).next_events() as places:
            for poller in self._pollers:
                poller.look_at({key for place in places if (key := poller.source.key_of(place))})


def listeners(context: Context, pollers: Iterable[Poller]) -> list[Listener]:
    by_queue = defaultdict(list)
    for poller in pollers:
        if poller.source.event_queue:
            by_queue[poller.source.event_queue].append(poller)
    return [Listener(context, sharing) for sharing in by_queue.values()]
