"""The workloads as a DBOS workflow. DBOS is a library, so this process also makes the load and times it.

It reads `WORKLOAD FIRST STOP IN_FLIGHT` on each line, and answers with a timing in JSON.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dbos import DBOS

from benchmarks.harness.errors import expect
from benchmarks.harness.workloads import MAX_ATTEMPTS, WORKLOADS, Timing, execute


@DBOS.step()
def plain(number: int, position: int, failures: int) -> int:
    return execute(number, position, failures)


@DBOS.step(retries_allowed=True, max_attempts=MAX_ATTEMPTS, interval_seconds=0, backoff_rate=1)
def retried(number: int, position: int, failures: int) -> int:
    return execute(number, position, failures)


@DBOS.workflow()
def run(name: str, number: int) -> int:
    for position, executions in enumerate(WORKLOADS[name].executions):
        number = (retried if executions > 1 else plain)(number, position, executions - 1)
    return number


def _latency(name: str, number: int) -> float:
    began = time.perf_counter()
    expect("The result from DBOS", run(name, number), number)
    return time.perf_counter() - began


def main() -> None:
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": os.environ["BENCHMARK_DATABASE"],
            "dbos_system_schema": os.environ["BENCHMARK_SCHEMA"],
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    for line in sys.stdin:
        name, first, stop, in_flight = line.split()
        with ThreadPoolExecutor(int(in_flight)) as threads:
            began = time.perf_counter()
            latencies = list(threads.map(partial(_latency, name), range(int(first), int(stop))))
            print(json.dumps(Timing(time.perf_counter() - began, latencies)), flush=True)
    DBOS.destroy()


if __name__ == "__main__":
    main()
