"""Invariant 18: a connection's limits hold for all engines together, by the far side's own count."""

from collections import defaultdict

from mulligan.core import events as e
from mulligan.core.ids import FAR_SIDES
from tests.simulation.checks.calls import calls_in, heard_at, name_of

_CONNECTING_SECONDS = 0.5  # between a turn and its request, at most
_FORGETTING = "process stopped", "projections dropped"


def _by_revision(simulation):
    visits = defaultdict(list)
    for visit in simulation.far_side.requests:
        if visit.kind != "connect":
            visits[visit.revision].append(visit)
    for entry in simulation.replay.of(e.ConnectionDeployed, FAR_SIDES):
        yield entry, visits[entry.body.definition.revision]


def rates_hold(simulation):
    """A request that a fault delays may arrive together with later ones."""
    world = simulation.world
    uneven_seconds = _CONNECTING_SECONDS + 8 * world.latency_seconds
    for deployed, visits in _by_revision(simulation):
        connection = deployed.body.definition
        for first, one in enumerate(visits if connection.per_second else ()):
            if one.time < (heard_at(one.process, deployed.event.seq) or 0) + uneven_seconds:
                continue  # it may have had its turn under the revision before
            for count, other in enumerate(visits[first:]):
                seconds = other.time - one.time
                if not world.is_untroubled(one.time, other.time):
                    break
                if count > connection.per_second * (seconds + uneven_seconds):
                    yield f"{connection.revision} got {count + 1} in {seconds:.2f} s from {one.time:.2f}"
                    return


def concurrency_holds(simulation):
    """Under all faults but those by which an engine is taken for dead, or the book is lost."""
    for deployed, visits in _by_revision(simulation):
        connection = deployed.body.definition
        for visit in visits if connection.concurrency else ():
            at_work = sum(each.time <= visit.time < each.until for each in visits)
            if at_work > connection.concurrency and not simulation.world.has_had(
                _FORGETTING, visit.time, visit.time
            ):
                yield f"{connection.revision} had {at_work} requests at work at {visit.time:.2f}"
                return


def attempts_use_the_current_revision(simulation):
    """The one that their engine knew a moment before, as getting ready takes time."""
    deployed = simulation.replay.of(e.ConnectionDeployed, FAR_SIDES)
    seqs = {entry.body.definition.revision: entry.event.seq for entry in deployed}
    for call in (call for call in calls_in(simulation.replay) if call.revision and call.was_let_go):
        time = call.start.decided
        for entry in deployed:
            if entry.body.definition.name == call.caller[1] and entry.event.seq > seqs[call.revision]:
                heard = heard_at(call.start.process, entry.event.seq)
                if heard is not None and heard < time - 1 and simulation.world.is_untroubled(heard, time):
                    yield f"{name_of(call.start)} uses {call.revision}, which has been replaced"
