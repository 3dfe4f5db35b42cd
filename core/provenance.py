"""Which runs speak for their workflow.

Anyone can make a run fail that anyone can start, and a run with other variables may have worked on another
system. The end of such a run says nothing about the workflow's own. Its children and retries are like it.
"""

import json
from decimal import Decimal

from .events import Provenance
from .plan import Plan


def provenance_of(inherited: Provenance, plan: Plan, trigger: str | None, vars: str = "{}") -> Provenance:
    if inherited != "ordinary":
        return inherited
    if any(each.public and each.id == trigger for each in plan.triggers):
        return "unproven"
    if vars != "{}" and (own := _variables(plan.vars)) | _variables(vars) != own:
        return "other-vars"
    return "ordinary"


def _variables(text: str) -> dict[str, object]:
    return dict(json.loads(text, parse_int=_number, parse_float=_number))


def _number(digits: str) -> tuple[Decimal]:
    """Wrapped, since Python takes a bare 1 for true."""
    return (Decimal(digits),)
