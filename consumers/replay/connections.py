"""The revisions that connections have had, so that a trial's steps use the ones that the run's did."""

from collections import defaultdict
from collections.abc import Iterable

from ...core.clock import Instant
from ...core.connection import Connection
from ...core.events import ConnectionDeployed, Event


class Connections:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._deployed: defaultdict[str, list[tuple[Instant, Connection]]] = defaultdict(list)
        for event in events:
            if isinstance(body := event.body, ConnectionDeployed):
                self._deployed[body.definition.name].append((event.at, body.definition))

    def find(self, name: str | None, at: Instant, revision: str | None = None) -> Connection | None:
        """That revision, or else the one of that time. One that did not exist yet is taken as it is now."""
        deployed = self._deployed.get(name or "")
        if not deployed:
            return None
        named = (each for _, each in deployed if each.revision == revision)
        of_the_time = (each for since, each in reversed(deployed) if since <= at)
        return next(named, None) or next(of_the_time, deployed[-1][1])
