"""Real `mulligan serve` processes on one store, and runs on the one that a test chooses.

On Kafka a workflow's name decides its engine. Embedded, the engine that sees a run first takes it.
"""

import json
from itertools import count
from zlib import crc32

from tests.support.api import TOKENS, Api
from tests.support.command import eventually


def _pinned(workflow):
    """It does its work only on the engine that its input names, which knows its name as a secret."""
    here = {"id": "here", "nodeSlug": "check", "config": {"condition": "${{ secrets.ENGINE == input }}"}}
    edge = {"from": "here", "port": "match", "to": workflow["nodes"][0]["id"]}
    return workflow | {"nodes": [here, *workflow["nodes"]], "edges": [edge, *workflow["edges"]]}


class Engines:
    """`api` is that of the last, so a test may do away with the first."""

    def __init__(self, command, number):
        self._partitions = int(command.settings["MULLIGAN_PARTITIONS"]) if command.on_kafka else 1
        self._names = [f"the engine {each}" for each in range(number)]
        self.processes = [command.serve(**TOKENS, MULLIGAN_SECRET_ENGINE=name) for name in self._names]
        self._apis = [Api(process, command.name) for process in self.processes]
        self.api = self._apis[-1]
        if command.on_kafka:
            eventually(self._share_the_partitions, "the engines to share the partitions")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for api in self._apis:
            api.http.close()

    def name_on(self, engine, stem):
        """A name for a workflow that this engine can run."""
        partitions = eventually(lambda: _assigned(self.processes[engine]), "partitions")
        names = (f"{stem}-{number}" for number in count())
        return next(name for name in names if crc32(name.encode()) % self._partitions in partitions)

    def start_on(self, engine, workflow):
        """The id of a run that is at work on that engine."""
        api, definition = self._apis[engine], json.dumps(_pinned(workflow))

        def start():
            run = api.post("runs", definition=definition, input=self._names[engine])["id"]
            [checked, *_] = eventually(lambda: api.events(run, "AttemptSucceeded"), "the first step")
            return checked["port"] == "match" and run

        return eventually(start, f"a run on {self._names[engine]}")

    def tracebacks(self):
        return [line for each in self.processes for line in each.err.splitlines() if "Traceback" in line]

    def _share_the_partitions(self):
        shares = [_assigned(process) for process in self.processes]
        return all(shares) and sorted(each for share in shares for each in share) == [
            *range(self._partitions)
        ]


def _assigned(process):
    lines = [line for line in process.err.splitlines() if '"partitions assigned"' in line]
    return json.loads(lines[-1])["partitions"] if lines else []
