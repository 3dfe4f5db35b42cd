"""Play an outage and a shared rate limit at full size through real servers, and print what was counted."""

import argparse
import os
import re
import signal
import sys
from contextlib import ExitStack
from dataclasses import asdict, fields
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.far_sides.trial import FULL, Size, run_trial
from tests.support.command import Mulligan
from tests.support.installations import kafka_settings
from tests.support.services import shared_services

_BACK_ENDS = ["embedded", "kafka"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.far_sides", description=__doc__)
    parser.add_argument("--backend", choices=_BACK_ENDS, nargs="+", default=_BACK_ENDS)
    parser.add_argument("--engines", type=int, choices=[1, 2], nargs="+", default=[1, 2])
    for each in fields(Size):
        parser.add_argument(
            f"--{each.name.replace('_', '-')}", type=each.type, default=getattr(FULL, each.name)
        )
    options = parser.parse_args()
    size = Size(**{name: getattr(options, name) for name in asdict(FULL)})
    if min(size.feed_rows, size.limited_rows) < 40:
        parser.error("it takes 40 rows to meet an outage or a limit")
    for number in (signal.SIGTERM, signal.SIGHUP):  # the servers must not outlive it
        signal.signal(number, signal.default_int_handler)
    for name in [name for name in os.environ if re.match("MULLIGAN_(?!TEST_)", name)]:
        del os.environ[name]  # a developer's own settings may point at real data
    problems = 0
    for back_end, engines in product(options.backend, options.engines):
        print(f"{back_end}, {'one engine' if engines == 1 else 'two engines, one killed'}", flush=True)
        report = _trial(back_end, size, engines)
        for title, figures in report.figures.items():
            print(f"  {title}: {', '.join(f'{name} {figure}' for name, figure in figures.items())}")
        print(f"  problems: {len(report.problems)}", *report.problems, sep="\n    ", flush=True)
        problems += len(report.problems)
    return 1 if problems else 0


def _trial(back_end, size, engines):
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        settings = (
            kafka_settings(stack.enter_context(shared_services()), folder) if back_end == "kafka" else {}
        )
        with Mulligan(folder, **settings) as command:
            return run_trial(command, size, engines)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
