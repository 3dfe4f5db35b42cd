"""The workloads that every engine runs. Each step takes the run's number and passes it on."""

from typing import NamedTuple

from benchmarks.harness.tally import inherited

MAX_ATTEMPTS = 3


class Workload(NamedTuple):
    name: str
    executions: tuple[int, ...]  # of each step; all but the last fail
    runs: int
    one_at_a_time: bool = False


class Timing(NamedTuple):
    seconds: float
    latencies_seconds: list[float]

    @property
    def runs_per_second(self) -> float:
        return len(self.latencies_seconds) / self.seconds


CHAIN = Workload("chain", (1,) * 10, 1000)
FLAKY = Workload("flaky", (1, MAX_ATTEMPTS, 1), 1000)
SHORT = Workload("short", (1, 1, 1), 200, one_at_a_time=True)
WORKLOADS = {workload.name: workload for workload in (CHAIN, FLAKY, SHORT)}


def execute(number: int, position: int, failures: int) -> int:
    if inherited().add(number, position) <= failures:
        raise ConnectionError("planned failure")
    return number
