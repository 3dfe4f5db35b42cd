"""Inject faults into real engines, brokers and databases under load, and check what Mulligan promises."""

import argparse
import signal
import sys
from pathlib import Path

from tests.chaos.stage import STAGES
from tests.chaos.trial import run_trial

_PROBLEMS_SHOWN = 30


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--backend", choices=STAGES, default="kafka")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--runs", type=int, default=20_000, help="at least; they go on while faults remain")
    parser.add_argument("--seed", type=int, default=1, help="picks faults and orders, but not the timing")
    parser.add_argument("--limit-seconds", type=int, default=1800, help="then it stops, and has failed")
    parser.add_argument("--log", type=Path, default=Path("build/chaos.log"), help="of faults and engines")
    options = parser.parse_args()
    if options.faults < 0 or options.runs < 1:
        parser.error("--runs must be at least 1, and --faults at least 0")
    for number in (signal.SIGTERM, signal.SIGHUP):  # the servers must not outlive it
        signal.signal(number, signal.default_int_handler)
    options.log.parent.mkdir(parents=True, exist_ok=True)
    print(f"Follow it in {options.log}", file=sys.stderr)
    with options.log.open("w") as output:
        report = run_trial(
            options.backend, options.faults, options.runs, options.seed, options.limit_seconds, output
        )
    print(f"faults: {report.faults.total()} {dict(report.faults)}")
    for name, figure in report.figures.items():
        print(f"{name}: {figure}")
    print(f"problems: {len(report.problems)}", *report.problems[:_PROBLEMS_SHOWN], sep="\n  ")
    return 1 if report.problems else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
