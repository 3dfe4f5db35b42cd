from hashlib import sha256

from mulligan.projections.layout import LAYOUT, script

RELEASED = {1: "7c2e1feee33bf0f7"}


def test_tables_or_views_that_differ_from_the_last_release_have_a_higher_layout_number():
    definition = "".join((script("tables") + script("views")).split())
    digest, last = sha256(definition.encode()).hexdigest()[:16], max(RELEASED)
    assert last < LAYOUT or (last, RELEASED[last]) == (LAYOUT, digest), (
        f"raise LAYOUT: the digest is {digest}"
    )
