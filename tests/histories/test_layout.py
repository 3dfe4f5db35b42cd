from hashlib import sha256

from mulligan.projections.layout import EARLIER_TABLES, LAYOUT, script

RELEASED = {1: "7c2e1feee33bf0f7"}  # what `digest` gave at each release


def digest():
    return sha256("".join((script("tables") + script("views")).split()).encode()).hexdigest()[:16]


def test_tables_or_views_that_differ_from_the_last_release_have_a_higher_layout_number():
    last = max(RELEASED)
    assert last < LAYOUT or (last, RELEASED[last]) == (LAYOUT, digest()), "raise LAYOUT"
    assert {layout for layout in RELEASED if layout < LAYOUT} == EARLIER_TABLES.keys()
