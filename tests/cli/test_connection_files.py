"""Files of connections, on the command line."""

from threading import Event

from tests.support.http_server import Reply, closed_port
from tests.support.installations import SECRET

FETCH = (
    "nodes:\n  - id: fetch\n    nodeSlug: http-request\n    connection: {}\n    config: {{url: /orders}}\n"
)


def connections(command, url, name="shop", keys=""):
    path = command.folder / "connections.yaml"
    path.write_text(f"connections:\n  {name}: {{url: '{url}', {keys}}}\n")
    return path


def test_a_workflow_and_its_connection_are_checked_deployed_and_run_together(mulligan, shop):
    shop.route("/api/orders", Reply(body=[7]))
    name = mulligan.name
    file = connections(mulligan, f"{shop.url}/api", name, "auth: {bearer: '${{ secrets.API_KEY }}'}")
    workflow = mulligan.workflow(FETCH.format(name))

    _, checked = mulligan.list("validate", workflow, file)
    deployed = mulligan("deploy", workflow, file).out
    run = mulligan.json("run", workflow)

    [connection] = checked["connections"]
    assert (checked["valid"], connection["name"], connection["farSide"]) == (True, name, shop.url)
    assert connection["revision"] in deployed
    assert run["outputs"]["fetch"]["body"] == [7]
    assert shop.requests()[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert SECRET not in mulligan("history", run["id"], "--json").out


def test_validate_asks_the_store_and_names_the_line_of_an_unknown_connection(mulligan):
    name = mulligan.name
    mulligan("deploy", connections(mulligan, "https://shop.example", name))
    known, unknown = (mulligan.workflow(FETCH.format(each)) for each in (name, f"{name}x"))

    out = mulligan("validate", known, unknown, exits=2).out

    assert f"{known}: valid" in out
    assert (
        f"{unknown}:6: error: node 'fetch': no connection '{name}x' is deployed (did you mean '{name}'?)"
        in out
    )
    assert f"{unknown}:6: error" in mulligan("deploy", unknown, exits=2).err
    assert f"{unknown}:6: error" in mulligan("run", unknown, exits=2).err


def test_validate_makes_no_store_and_a_file_of_connections_cannot_be_run(plain):
    file, workflow = connections(plain, "https://shop.example"), plain.workflow(FETCH.format("shop"))

    assert plain.json("validate", workflow)["valid"]
    assert "valid (connection shop, revision" in plain("validate", file).out
    assert "this file defines connections, and is no workflow" in plain("run", file, exits=2).err
    assert set(plain.folder.iterdir()) == {file, workflow}


def test_validate_warns_if_the_store_does_not_answer(plain):
    workflow, nowhere = plain.workflow(FETCH.format("shop")), f"127.0.0.1:{closed_port()}"
    settings = {"MULLIGAN_KAFKA": nowhere, "MULLIGAN_DATABASE": f"postgresql://ada:hunter2@{nowhere}/x"}

    out = plain("validate", workflow, MULLIGAN_PAYLOADS="payloads", **settings).out

    assert f"{workflow}: warning: its connections could not be looked up" in out
    assert "hunter2" not in out


def test_a_deployment_reaches_a_run_that_another_command_is_executing(mulligan, shop):
    gate, name = Event(), mulligan.name
    shop.route("/old/orders", Reply(gate=gate))
    shop.route("/new/orders", Reply(body="new"))
    mulligan("deploy", connections(mulligan, f"{shop.url}/old", name))
    again = f"  - {{id: again, nodeSlug: http-request, connection: {name}, config: {{url: /orders}}}}\n"
    workflow = mulligan.workflow(f"{FETCH.format(name)}{again}edges: [{{from: fetch, to: again}}]")
    running = mulligan.start("run", workflow, "--json")
    shop.wait_for("/old/orders")

    mulligan("deploy", connections(mulligan, f"{shop.url}/new", name))
    gate.set()

    assert running.finish().json()["outputs"]["again"]["body"] == "new"


def test_a_password_that_is_written_out_is_not_shown(mulligan, shop):
    shop.route("/orders", Reply(401))
    name, url = mulligan.name, shop.url.replace("//", "//ada:hunter2-in-url@")
    file = connections(mulligan, url, name, "headers: {X-Api-Key: hunter2-in-header}")

    results = [mulligan(verb, file, *flags) for verb in ("validate", "deploy") for flags in ([], ["--json"])]
    results.append(mulligan("run", mulligan.workflow(FETCH.format(name)), "--json", exits=1))
    results += [mulligan("history", results[-1].json()["id"], "--json"), mulligan("connections", "--json")]

    assert shop.requests()[0].headers["X-Api-Key"] == "hunter2-in-header"
    assert not [each for each in results if "hunter2" in each.out + each.err]
