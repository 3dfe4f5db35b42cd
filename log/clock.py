"""The machine's clock, by which events are dated. The core never reads it."""

import time

from ..core.clock import Instant


def wall_clock() -> Instant:
    return time.time_ns() // 1000
