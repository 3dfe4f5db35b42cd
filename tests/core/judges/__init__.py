"""What must hold of signals, keys, state and turns. The random walks and the simulator share these judges.

Each reads a `Log`, uses no rule of the core, and yields a sentence for each thing that is wrong.
"""

from collections import defaultdict


class Log:
    """`effects` are the attempts, as `(run, step, attempt)`, that have changed something at a far side."""

    def __init__(self, events, plans, effects):
        self.events, self.plans, self.effects = events, plans, effects
        self.streams = defaultdict(list)
        for event in events:
            self.streams[event.stream].append(event)

    def of(self, kind, stream=None):
        events = self.events if stream is None else self.streams[stream]
        return [event for event in events if isinstance(event.body, kind)]

    def node(self, event):
        return self.plans[event.revision].nodes[event.body.node]

    def start(self, run):
        return self.streams[run][0].body

    def speaks_for_workflow(self, run):
        return self.start(run).deployed and self.start(run).provenance != "other-vars"


def name_of(event):
    return f"event {event.seq} of {event.stream}"
