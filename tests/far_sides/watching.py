"""What a test asks a server about runs and outages."""

from tests.far_sides.definitions import deploy
from tests.support.command import eventually


def start(api, workflow):
    deploy(api, workflow)
    return api.post("runs", workflow=workflow["name"])["id"]


def outages_at(api, warehouse):
    return [outage for outage in api.items("outages") if outage["farSide"] == warehouse.url]


def held_outage(api, warehouse):
    """The open one, once it holds a step."""
    [outage] = eventually(lambda: [each for each in outages_at(api, warehouse) if each["held"]], "a hold")
    assert outage["endedAt"] is None
    return outage


def delivered(api, run, warehouse):
    """Each write, once the run has succeeded. Records that an outage parked may keep it from that a while."""
    eventually(lambda: api.ended(run)["status"] != "warning", "the records to be resumed")
    assert api.ended(run)["status"] == "succeeded"
    return sorted(warehouse.writes.elements())
