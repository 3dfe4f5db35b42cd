"""How far a run may grow, and how often it may be cut off. Each is far above real use, and ends a runaway."""

MAX_STEPS_PER_BUNDLE = 10_000
"""Steps of one bundle, or outside any loop, times the paths by which the loops around them were reached."""

MAX_LIVE_CALLS = 50_000
"""Child runs that one run and its descendants wait for at once."""

MAX_LIVE_RECURSIVE_CALLS = 5_000
"""The same, for the descendants that have a run of their own workflow above them."""

MAX_LOST_ATTEMPTS = 10
"""In one set of attempts, so that a step that kills its engine still ends."""

MAX_STATE_NAMES = 100
"""Of one workflow. Each run is given all of them."""

MAX_RESUMES_AFTER_OUTAGES = 3
"""Of one record. A few that always fail could otherwise open one outage after another."""
