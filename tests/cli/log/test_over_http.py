import io

import pyarrow.parquet

from mulligan.client import Client, Settings
from mulligan.client.filters import RunFilter
from mulligan.client.remote import RemoteClient
from tests.support.api import OPERATOR, VIEWER, Api, problem


async def test_the_remote_client_answers_as_the_local_one_does(week):
    settings = Settings.from_environment(
        week.mulligan.settings | {"MULLIGAN_HOME": f"{week.mulligan.folder}/.mulligan"}
    )
    fixed = week.changed("timeoutSeconds: 4", "timeoutSeconds: 4\n    onError: ignore")

    async def answers(client):
        checkpoint = (await client.audit.checkpoint())["checkpoint"]
        return [
            await client.audit.verify(checkpoint),
            await client.audit.rebuild(),
            (await client.audit.report(week.saved)).partition("<footer>")[0],
            await client.replay.at(week.saved, 7),
            await client.replay.trial(week.slow, fixed),
            [trial async for trial in client.replay.trials(fixed, RunFilter(statuses=("failed",)))],
            [trial async for trial in client.replay.trials(fixed, limit=1)],
            await client.analytics.stats(week.mulligan.name, since=1),
        ]

    async with Client(settings) as local, RemoteClient(week.serve.url, OPERATOR) as remote:
        found = await answers(remote)
        assert found == await answers(local)
        assert (found[0]["ok"], len(found[5]), len(found[6])) == (True, 2, 1)
        whole, rest = io.BytesIO(), io.BytesIO()
        await remote.analytics.download(rest, "jsonl", await remote.analytics.download(whole))
        assert (pyarrow.parquet.read_table(whole).num_rows, rest.getvalue()) == (found[0]["events"], b"")


def test_a_viewer_may_look_and_no_request_names_a_path(week):
    api = Api(week.serve)
    assert api.request("POST", "audit/verify", VIEWER).json()["ok"]
    report = api.request("GET", f"runs/{week.saved}/report", VIEWER)
    assert report.headers["content-security-policy"].startswith("default-src 'none'")
    problem(api.request("POST", "rebuild", VIEWER), 403)
    problem(api.request("GET", "export", params={"out": "events"}), 422)
    problem(api.request("GET", "export", params={"after": "soon"}), 422, "bad-cursor")
    problem(api.request("POST", "audit/verify", json={"against": str(week.feed)}), 422, "bad-checkpoint")
    problem(api.request("GET", f"runs/{week.saved}/replay", params={"at": 0}), 422, "bad-seq")
