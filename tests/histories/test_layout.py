from hashlib import sha256

from mulligan.projections.layout import LAYOUT, script

DIGESTS = {1: "7c2e1feee33bf0f7"}


def test_other_tables_or_views_have_another_layout_number():
    definition = "".join((script("tables") + script("views")).split())
    assert sha256(definition.encode()).hexdigest()[:16] == DIGESTS[LAYOUT], "raise LAYOUT, and add its digest"
