"""Feeds that meet an outage, and workflows that share a rate limit: what each counts, and what must hold."""

import time
from collections import Counter

from tests.far_sides.definitions import connection, deploy, feed, question, rows_of, write
from tests.far_sides.warehouse import Warehouse
from tests.far_sides.watching import outages_at

PER_SECOND = 10
AT_ONCE = 4
_REQUESTS = "AttemptStarted", "QuestionAsked"


class Case:
    """Its `rows` are by workflow: the first runs on the first engine, and a second on the last."""

    def __init__(self, title, warehouse, node, rows, connections=()):
        self.title, self.warehouse = title, warehouse
        self._node, self._rows, self._connections = node, rows, connections
        self.runs, self.started_at = [], None

    def start(self, engines):
        deploy(engines.api, *self._connections)
        workflows = [feed(name, self._node, rows) for name, rows in self._rows.items()]
        self.started_at = time.monotonic()
        self.runs = [engines.start_on(-number, each) for number, each in enumerate(workflows)]

    def judge(self, api):
        """Its figures, and for each promise whether it was kept."""
        runs = [api.get(f"runs/{run}") for run in self.runs]
        records = [record for run in self.runs for record in api.items("incomplete", run=run, status="all")]
        left = [record for record in records if record["closedAt"] is None]
        rows = {row for rows in self._rows.values() for row in rows}
        figures = {
            "rows delivered": len(rows & self.warehouse.writes.keys()),
            "ever parked": len(records),
            "left open": len(left),
        }
        accounted_for = self.warehouse.writes.keys() | {record["item"] for record in left}
        promises = {
            "each row is delivered or has an open record": accounted_for == rows,
            "each run goes to its end": all(run["status"] in ("succeeded", "warning") for run in runs),
        }
        self._judge(api, left, figures, promises)
        return figures, promises


class Feed(Case):
    def __init__(self, title, name, size, node_for):
        warehouse = Warehouse(fails_after=size.feed_rows // 20)
        rows = rows_of("row", size.feed_rows)
        super().__init__(title, warehouse, node_for(warehouse), {name: rows})

    def _judge(self, api, left, figures, promises):
        refused = self.warehouse.answered(503)
        outages = outages_at(api, self.warehouse)
        figures["requests during the outage"] = len(refused)
        figures["probes"] = sum(event["probe"] for event in api.events(self.runs[0], *_REQUESTS))
        figures["outages"] = len(outages)
        promises["it is one outage"] = len(outages) == 1


class PutFeed(Feed):
    def __init__(self, name, size):
        super().__init__("PUT feed", name, size, write)

    def _judge(self, api, left, figures, promises):
        super()._judge(api, left, figures, promises)
        promises["no record is left open"] = not left
        promises["under 30 requests during the outage"] = figures["requests during the outage"] < 30


class PostFeed(Feed):
    def __init__(self, name, size, *, reconciles):
        def node_for(warehouse):
            asks = {"reconcile": question(warehouse, afterSeconds=size.after_seconds)} if reconciles else {}
            return write(warehouse, "POST", retry={"maxAttempts": 3}, **asks)

        super().__init__("POST feed with reconcile" if reconciles else "POST feed", name, size, node_for)
        self._reconciles = reconciles

    def _judge(self, api, left, figures, promises):
        super()._judge(api, left, figures, promises)
        in_doubt = {record["item"] for record in left if record["error"]["effect"] == "unknown"}
        figures["in doubt"] = len(in_doubt)
        figures["written twice"] = sum(count > 1 for count in self.warehouse.writes.values())
        promises["no row is written twice"] = not figures["written twice"]
        promises["only what is in doubt is left open"] = len(left) == len(in_doubt)
        if self._reconciles:
            answers = Counter(event["found"] for event in api.events(self.runs[0], "QuestionAnswered"))
            figures["questions answered yes"], figures["no"] = answers[True], answers[False]
            promises["nothing is left in doubt"] = not in_doubt
            promises["both answers have come up"] = answers[True] > 0 and answers[False] > 0
        else:
            promises["at most 20 are in doubt"] = len(in_doubt) <= 20
            promises["each 503 leaves a doubt"] = {a.row for a in self.warehouse.answered(503)} <= in_doubt


class SharedLimit(Case):
    def __init__(self, names, size, *, declared):
        warehouse = Warehouse(per_second=PER_SECOND, answer_seconds=0.1)
        limit = {"rateLimit": {"perSecond": PER_SECOND}}
        node = write(warehouse, **limit, **({"connection": "warehouse"} if declared else {}))
        rows = {name: rows_of(name, size.limited_rows) for name in names}
        connections = [connection("warehouse", warehouse, **limit, concurrency=AT_ONCE)] if declared else []
        title = f"two workflows with {'a' if declared else 'no'} connection"
        super().__init__(title, warehouse, node, rows, connections)
        self._declared, self._refused_percent = declared, size.refused_percent

    def _judge(self, api, left, figures, promises):
        arrivals, taken = self.warehouse.arrivals, self.warehouse.answered(200)
        refused_percent = 100 * len(self.warehouse.answered(429)) / len(arrivals)
        figures["answers of 429"] = len(self.warehouse.answered(429))
        figures["% of 429s"] = round(refused_percent, 1)
        figures["seconds"] = round(seconds := taken[-1].at - taken[0].at, 1)
        figures["% of the limit used"] = round(100 * (len(taken) - 1) / seconds / PER_SECOND, 1)
        figures["most at once"] = self.warehouse.most_at_once
        promises["nothing is parked"] = not figures["ever parked"]
        if self._declared:
            promises[f"under {self._refused_percent:g} % of 429s"] = refused_percent < self._refused_percent
            promises["no request is ahead of the rate"] = all(
                arrival.at >= self.started_at + number / PER_SECOND for number, arrival in enumerate(arrivals)
            )
            promises["the concurrency is kept"] = self.warehouse.most_at_once <= AT_ONCE
        else:
            promises["the limit was met"] = refused_percent > 0
