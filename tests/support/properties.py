"""Runs a state machine on the same random stories each time."""

import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

UNSHRUNK = [Phase.generate]
"""As `phases`, where shrinking a whole story takes many minutes."""


def examples(usually):
    return int(os.environ.get("PROPERTY_EXAMPLES", usually))


def run_seeded(machine, **options):
    seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), **options)
    run_state_machine_as_test(machine, settings=seeded)
