"""python -m tests.simulation --seeds 0:1000"""

import argparse
import signal
import sys
import time
from collections import Counter
from hashlib import sha256
from itertools import takewhile

from mulligan.core.events import EVENT_TYPES
from tests.simulation.simulation import simulate

_PROGRESS_EVERY = 250


def seeds(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description="Run seeded simulations.")
    parser.add_argument("--seeds", type=seeds, default="0:100", help="one seed, or FIRST:END without END")
    parser.add_argument("--verbose", action="store_true", help="print every event, fault and command")
    arguments = parser.parse_args()
    events, faults, failed, done = Counter(dict.fromkeys(EVENT_TYPES, 0)), Counter(), [], 0
    fingerprint = sha256()
    interrupts = []  # Ctrl-C lets the seed finish, and then gives the counts so far
    signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
    for seed in takewhile(lambda _: not interrupts, arguments.seeds):
        try:
            report = simulate(seed, arguments.verbose)
        except Exception as error:
            error.add_note(f"in seed {seed}")
            raise
        done += 1
        events.update(report.events)
        faults.update(report.faults)
        fingerprint.update(report.fingerprint.encode())
        for line in report.story or ():
            print(line)
        for violation in report.violations[: None if arguments.verbose else 2]:
            print(f"seed {seed}: {violation}", flush=True)
        if report.violations:
            failed.append(seed)
        if not done % _PROGRESS_EVERY:
            print(f"{done:,} seeds, {len(failed)} failed", flush=True)
    for title, counts in (("Events", events), ("Faults and races", faults)):
        print(f"\n{title}: {counts.total():,}")
        print("\n".join(f"{count:>12,}  {name}" for name, count in counts.most_common()))
    print(f"\nFingerprint of the logs: {fingerprint.hexdigest()[:16]}")
    print(f"{done:,} seeds in {time.process_time():.0f} s of CPU, {len(failed)} failed", *failed[:50])
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
