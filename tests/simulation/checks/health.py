"""Faults from outside are no excuse for an exception from within."""

import traceback

_REFUSALS = ("it broke", "try later", "ValueError: a bug in the node")  # what the simulator makes it say


def no_part_has_failed(simulation):
    yield from simulation.cluster.deaths
    yield from (f"a callback raised {error}" for error in simulation.uncaught)
    for line in simulation.logged:
        cause = line.get("error") or line.get("cause") or "simulated"
        error = line.get("exc_info")
        if str(error) == "simulated" or (line["event"] == "a probe has failed" and cause in _REFUSALS):
            continue
        if error:
            *_, place = traceback.extract_tb(error.__traceback__)
            yield f"{line['event']}: {error!r} in {place.name}, line {place.lineno} {line.get('stream', '')}"
        elif line["log_level"] == "error" or not cause.startswith(
            ("simulated", "Another engine has written")
        ):
            yield f"{line['event']}: {cause}"
