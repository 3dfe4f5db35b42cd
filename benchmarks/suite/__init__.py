"""Every benchmark, in the order in which they run and are reported."""

from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from ..harness.bench import Backend, Bench
from ..harness.figures import Figure
from . import speed


class Benchmark(NamedTuple):
    measure: Callable[[Bench, Backend], AsyncIterator[Figure]]
    backends: tuple[Backend, ...] = ("embedded", "kafka")


BENCHMARKS = {
    "chain": Benchmark(speed.chain),
    "flaky": Benchmark(speed.flaky),
    "short": Benchmark(speed.short),
    "http": Benchmark(speed.http),
}
GROUPS = {"peers": ("chain", "flaky", "short", "http")}
