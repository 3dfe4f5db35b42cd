"""The short form. `python -m tests.far_sides` is the full size."""

import pytest

from tests.far_sides.trial import Size, run_trial

# A loaded machine bunches requests up on their way, and of so few, three 429s would be over 2 %.
SHORT = Size(feed_rows=400, outage_seconds=5, limited_rows=60, after_seconds=1, refused_percent=6)


@pytest.mark.parametrize("engines", [1, 2], ids=["one engine", "two engines, one killed"])
def test_feeds_wait_out_an_outage_and_two_workflows_share_a_limit(isolated, engines):
    report = run_trial(isolated, SHORT, engines)

    assert report.problems == [], report.figures
    assert report.figures["PUT feed"]["rows delivered"] == SHORT.feed_rows
