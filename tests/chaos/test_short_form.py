"""Each kind of fault once. `python -m tests.chaos` is the long form."""

import sys

import pytest

from tests.chaos.trial import run_trial


@pytest.mark.timeout(700)
@pytest.mark.parametrize(("back_end", "faults"), [("kafka", 8), ("embedded", 5)])
def test_real_faults_under_load_lose_and_repeat_nothing(back_end, faults):
    report = run_trial(back_end, faults, runs=500, seed=1, limit_seconds=500, output=sys.stdout)
    assert report.problems == []
    assert report.faults.total() == faults
    assert report.figures["faults begun with a request in flight"] > 0
    assert report.figures["webhooks accepted"] >= 500
    assert report.figures["events audited"] > 5000
