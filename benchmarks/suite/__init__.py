"""Every benchmark, in the order in which they run and are reported."""

from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.figures import Figure
from benchmarks.suite import (
    bundles,
    console,
    editor,
    history,
    keys,
    runaways,
    service,
    speed,
    streaming,
    timers,
)


class Benchmark(NamedTuple):
    measure: Callable[[Bench, Backend], AsyncIterator[Figure]]
    backends: tuple[Backend, ...] = ("embedded", "kafka")


BENCHMARKS = {
    "chain": Benchmark(speed.chain),
    "erasable": Benchmark(speed.erasable),
    "flaky": Benchmark(speed.flaky),
    "short": Benchmark(speed.short),
    "http": Benchmark(speed.http),
    "help": Benchmark(service.help_page, ("embedded",)),
    "webhooks": Benchmark(service.webhooks),
    "failover": Benchmark(service.failover, ("kafka",)),
    "idle": Benchmark(service.idle),
    "editor": Benchmark(editor.dragging, ("embedded",)),
    "schedules": Benchmark(timers.schedules),
    "downtime": Benchmark(timers.downtime),
    "waiting": Benchmark(timers.waiting),
    "bundles": Benchmark(bundles.bundles),
    "resume": Benchmark(bundles.resume),
    "keys": Benchmark(keys.claims),
    "cancel": Benchmark(runaways.cancel),
    "recursion": Benchmark(runaways.recursion),
    "transfer": Benchmark(streaming.transfer),
    "csv": Benchmark(streaming.rows),
    "xml": Benchmark(streaming.records),
    "excel": Benchmark(streaming.sheet),
    "rebuild": Benchmark(history.rebuild),
    "verify": Benchmark(history.verify),
    "export": Benchmark(history.export),
    "queries": Benchmark(history.queries),
    "console": Benchmark(console.pages),
    "restart": Benchmark(history.restart),
    "growth": Benchmark(history.growth),  # last, as it adds to the histories
}
GROUPS = {
    "peers": ("chain", "flaky", "short", "http"),
    "history": ("rebuild", "verify", "export", "queries", "console", "restart", "growth"),
}
