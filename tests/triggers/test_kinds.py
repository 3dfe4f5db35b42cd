import json
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest
from pydantic import TypeAdapter

from mulligan.core.workflow import alerts
from mulligan.operations.workflows import Workflow
from mulligan.schemas.generator import entries
from mulligan.schemas.samples import sample
from mulligan.schemas.upcasting import UPCASTERS
from mulligan.triggers import BY_TYPE, described, summarized, triggers_of
from mulligan.triggers.kind import TriggerShape
from tests.compiler.definitions import definition, plan_of

ROOT = Path(__file__).parents[2]
EVERY_TRIGGER = (ROOT / "tests/compiler/revisions/every-trigger.yaml").read_text()


def test_what_version_1_stored_is_the_trigger_that_its_file_gives_today():
    schedule, webhook, alert = (UPCASTERS[record] for record in ("Schedule", "Webhook", "Alert"))
    plan = plan_of(EVERY_TRIGGER)
    assert plan.triggers == (
        schedule("nightly", "0 2 * * *", None, "Europe/Berlin", "queue", "all"),
        schedule("often", None, 5.0, "UTC", "allow", "latest"),
        schedule("brisk", None, 0.5, "UTC", "skip", "none"),
        webhook("paid", "SHOP_HOOK", "sync"),
        webhook("form", None, "async"),
        alert("failed", "run-ended", ("feed",), ("failed", "warning")),
        alert("gaps", "run-missed", ("feed", "stock"), ()),
        alert("ended", "run-ended", (), ()),
        alert("stopped", "workflow-deactivated", (), ()),
    )
    assert tuple(each.compiled() for each in triggers_of(plan, TriggerShape)) == plan.triggers


def test_the_kinds_still_take_every_word_that_version_1_stored():
    released = entries((ROOT / "schemas/v1/released.txt").read_text())
    assert set(released["words/Alert.on"].split(",")) <= BY_TYPE.keys()
    for name in ("Schedule.overlap", "Schedule.catchUp", "Webhook.mode"):
        kind, key = name.split(".")
        [field] = (each for each in BY_TYPE[kind.lower()].model_fields.values() if each.alias == key)
        assert set(released[f"words/{name}"].split(",")) <= set(get_args(field.annotation))


def test_triggers_are_listed_kind_by_kind_with_the_keys_that_the_api_declares():
    triggers = described(plan_of(EVERY_TRIGGER))
    names = [each["id"] for each in triggers]
    assert names == ["nightly", "often", "brisk", "paid", "form", "failed", "gaps", "ended", "stopped"]
    declared = TypeAdapter(Workflow).json_schema()["$defs"]["Trigger"]["properties"]
    assert {key for each in triggers for key in each} <= declared.keys()


def test_an_outage_trigger_keeps_and_shows_only_the_origins_that_it_watches():
    urls = ["https://ada:hunter2@Shop.example/api", "postgres://db.example:5432/x"]
    plan = plan_of(definition(triggers=[{"id": "down", "type": "outage-began", "farSide": urls}]))
    [shown] = summarized(plan)
    assert shown["farSides"] == ["https://shop.example", "postgresql://db.example"]
    assert shown["details"] == "https://shop.example, postgresql://db.example"
    assert "farSides" in TypeAdapter(Workflow).json_schema()["$defs"]["Trigger"]["properties"]


@pytest.mark.parametrize("occasion", alerts._OCCASIONS)
def test_each_occasion_has_a_kind_of_alert_whose_filters_name_keys_of_its_payload(occasion):
    name, _ = alerts._OCCASIONS[occasion]
    alert = BY_TYPE[name](id="watch", type=name).compiled()
    event = sample(occasion)
    if name == "run-ended":
        event = replace(event, body=replace(event.body, error=None))
    [firing] = alerts.firings("pager", [alerts.Deployment(0, [alert])], [event])
    assert json.loads(alert.config).keys() <= json.loads(firing.payload.json).keys()
