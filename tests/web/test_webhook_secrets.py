import signal

from tests.support.api import HOOK_SECRET, bearer, problem
from tests.support.workflows import ECHO, GUARDED

LACKING = GUARDED.replace("HOOK", "ABSENT") + ECHO


def test_a_webhook_whose_secret_the_server_lacks_is_not_deployed_and_the_live_one_goes_on(api):
    command, other = api.command, f"{api.name}-other"
    good = command("deploy", command.workflow(GUARDED + ECHO, api.name), MULLIGAN_SECRET_HOOK="")
    assert "Not checked" not in good.err
    live = api.get(f"workflows/{api.name}")
    files = command.workflow(ECHO, other), command.workflow(LACKING, api.name)
    refused = command("deploy", *files, exits=2, MULLIGAN_SECRET_ABSENT="only where the command runs")
    assert f"{api.name}/in needs the secret ABSENT" in refused.err
    answer = api.request("POST", "workflows", json={"definitions": [file.read_text() for file in files]})
    assert "MULLIGAN_SECRET_ABSENT" in problem(answer, 409, "missing-secret")
    assert api.get(f"workflows/{api.name}") == live
    problem(api.request("GET", f"workflows/{other}"), 404)
    assert api.ended(api.fire(headers=bearer(HOOK_SECRET)))["status"] == "succeeded"


def test_where_no_server_can_be_asked_that_is_said_and_activating_asks_again(isolated, serve, tmp_path):
    if isolated.on_kafka:
        engine = serve(isolated, "--roles", "engine,projector").process
    deployed = isolated("deploy", isolated.workflow(LACKING), "--json")
    assert deployed.list()[0]["uncheckedSecrets"] == ["ABSENT"]
    assert "Not checked" in deployed.err
    isolated("deactivate", isolated.name)
    if isolated.on_kafka:
        engine.send(signal.SIGTERM)
        engine.finish()
    (folder := tmp_path / "secrets").mkdir()
    api = serve(isolated, MULLIGAN_SECRETS_FOLDER=str(folder))
    assert "needs the secret ABSENT" in isolated("activate", isolated.name, exits=2).err
    problem(api.request("POST", f"workflows/{api.name}/activate"), 409, "missing-secret")
    (folder / "ABSENT").write_text("set at last\n")
    activated = isolated.json("activate", isolated.name)
    assert (activated["active"], "uncheckedSecrets" in activated) == (True, False)
