import signal
from concurrent.futures import ThreadPoolExecutor

from mulligan.projections.statistics import DAY
from mulligan.projections.webhooks import Tally
from tests.support import senders
from tests.support.api import HOOK_SECRET, bearer, problem
from tests.support.command import eventually
from tests.support.workflows import ECHO, GUARDED

SENDERS = """
triggers:
  - {id: in, type: webhook, sender: stripe, secret: HOOK}
  - {id: other, type: webhook, sender: standard, secret: HOOK}
"""


def counts(api):
    refusals = api.get(f"workflows/{api.name}")["refusals"]
    return {(each["trigger"], each["cause"]): each["requests"] for each in refusals}


def test_refused_requests_are_counted_by_cause_under_deployed_names_alone(api):
    api.deploy(SENDERS + ECHO)
    api.fire(content="{}", headers=senders.stripe("{}", HOOK_SECRET))
    api.hook(content="{}")
    api.hook(content="{}", headers={"Stripe-Signature": "nonsense"})
    api.hook(content="{}", headers=senders.stripe("{}", HOOK_SECRET, age_seconds=400))
    api.hook(content="{", headers=senders.stripe("{", HOOK_SECRET) | {"Content-Type": "application/json"})
    api.http.get(f"/hooks/{api.name}/in")
    problem(api.hook("other", content="{}", headers=senders.standard("{}")), 503)
    for number in range(20):
        api.hook(f"guess-{number}")
        api.hook(name=f"guess-{number}")
        api.hook(content="{}", headers=senders.stripe("{}"))
    once = ("no-proof", "unreadable-signature", "wrong-time", "malformed", "wrong-method")
    expected = {("in", cause): 1 for cause in once} | {("other", "unusable-secret"): 1}
    expected |= {("in", "wrong-secret"): 20, (None, "no-such-webhook"): 20}
    eventually(lambda: counts(api) == expected)
    labels = f'cause="wrong-secret",trigger="in",workflow="{api.name}"'
    assert api.metrics()[f"mulligan_webhook_refusals_total{{{labels}}}"] == 20
    assert f"{api.name}/in has refused 20 requests (wrong-secret)" in api.command("workflows").err


def test_the_counts_of_several_processes_add_up_and_outlive_them(isolated, serve):
    first = serve(isolated)
    first.deploy(GUARDED + ECHO)
    second = serve(isolated, "--roles", "web") if isolated.on_kafka else serve(isolated)
    with ThreadPoolExecutor(8) as strangers:
        list(strangers.map(lambda api: api.hook(headers=bearer("wrong")), [first, second] * 150))
    eventually(lambda: counts(first) == {("in", "wrong-secret"): 300})
    first.process.kill()
    for _ in range(5):
        second.hook(headers=bearer("wrong"))
    second.process.send(signal.SIGTERM)
    second.process.finish()
    [workflow] = isolated.list("workflows")
    assert [each["requests"] for each in workflow["refusals"]] == [305]


def test_a_secret_that_is_withdrawn_is_refused_and_with_the_last_the_fault_is_the_servers(plain, serve):
    (folder := plain.folder / "secrets").mkdir()
    for name in ("NEW", "OLD"):
        (folder / name).write_text(f"{name}-value\r\n")
    api = serve(plain, MULLIGAN_SECRETS_FOLDER=str(folder))
    api.deploy(GUARDED.replace("HOOK", "[NEW, OLD]") + ECHO)
    (folder / "OLD").unlink()
    problem(api.hook(headers=bearer("OLD-value")), 401)
    api.fire(headers=bearer("NEW-value"))
    (folder / "NEW").unlink()
    problem(api.hook(headers=bearer("NEW-value")), 503)
    eventually(lambda: counts(api) == {("in", "wrong-secret"): 1, ("in", "secret-not-set"): 1})


async def test_a_batch_counts_once_and_a_count_is_forgotten_after_a_quiet_week(service):
    webhooks, now = service.store.projections.webhooks, 20_000 * DAY

    def tally(requests, first_day, last_day):
        return Tally("orders", "in", "no-proof", requests, now + first_day * DAY, now + last_day * DAY)

    for batch, added in [("a", tally(2, 1, 2)), ("a", tally(2, 1, 2)), ("b", tally(3, 0, 1))]:
        await webhooks.add_refusals(batch, [added])
    assert await webhooks.refusals(now + 8 * DAY) == [tally(5, 0, 2)]
    assert await webhooks.refusals(now + 10 * DAY) == []
    await webhooks.add_refusals("c", [tally(1, 10, 10)])
    assert await webhooks.refusals(now + 10 * DAY) == [tally(1, 10, 10)]
