"""What each release left behind after a bad night must open, verify and be finished, on both back ends."""

from mulligan.client.filters import IncompleteFilter, MissedFilter
from tests.histories.home import runs_of
from tests.histories.record import FOLDER
from tests.support.waiting import eventually


def test_the_first_release_has_left_a_night_on_each_back_end():
    assert {path.stem for path in FOLDER.glob("0.1.0/night-*.zip")} == {"night-embedded", "night-kafka"}


async def test_the_work_of_a_stored_night_is_finished_and_none_is_repeated(night):
    async with night.service() as service:
        client, runs = service.client, night.runs
        expected = {
            **dict.fromkeys(("waiting", "queued", "sentWebhook", "sentRetry", "resumeSent"), "succeeded"),
            **dict.fromkeys(("retry", "retryFromFile"), "succeeded"),
            **dict.fromkeys(("failed", "retried", "retriedFromFile", "retrySent"), "failed"),
            **dict.fromkeys(("retriedInVain", "vainRetry"), "failed"),
            "cancelSent": "cancelled",
            "parked": "warning",
        }

        async def has_gone_on_by_itself():
            statuses = {run["id"]: run["status"] for run in (await client.runs.list())["items"]}
            return {name: statuses.get(run) for name, run in runs.items()} == expected

        async def has_missed_a_fourth_night():
            return sum(each["count"] for each in (await client.missed.list())["items"]) == 4

        await eventually(has_gone_on_by_itself)
        await eventually(has_missed_a_fourth_night)
        await client.incomplete.resume(IncompleteFilter(run=runs["parked"]))
        await client.runs.resume(runs["failed"])
        await client.missed.start(MissedFilter(workflow="nightly"))
        for name in ("parked", "failed"):
            assert (await client.runs.wait(runs[name]))["status"] == "succeeded"

        assert night.charges() == ["failed", "resumeSent", "retrySent", "sentWebhook"]
        assert [request.json() for request in night.shop.requests("/rows")] == [{"sku": "b"}]
        nights = sorted((run["scheduledAt"][:13], run["status"]) for run in await runs_of(client, "nightly"))
        assert nights == [(f"2026-01-0{day}T02", "succeeded") for day in (6, 7, 8, 9)]
        assert len(await runs_of(client, "watcher")) == 1
        assert (await client.audit.verify(against=night.checkpoint))["findings"] == []
