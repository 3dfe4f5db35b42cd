"""The records that an outage has parked go again when it is over, by an order such as an operator gives."""

from collections.abc import Iterator, Sequence

from ..commands import MAX_RECORDS, ResumeRecords, Seen
from ..events import Standing
from ..ids import derived_id
from ..run.resume.reopening import ENGINE
from ..run.state import Run


def parked_by(standing: Standing, run: Run) -> list[int]:
    """The steps whose records nobody has touched since."""
    caller = standing.caller
    return [
        step.id
        for step in (run.records.values() if run.workflow == caller.workflow else ())
        if (record := step.record) is not None
        and step.parked
        and (record.waits_for, step.node.id, step.phase) == (caller.far_side, caller.node, caller.phase)
        and record.parked_at >= standing.opened_at
        and record.parked_seq == record.changed_seq
    ]


def orders_to_resume(
    standing: Standing, run: str, steps: Sequence[int], seen: int
) -> Iterator[ResumeRecords]:
    """On their own revision, and with no force."""
    for first in range(0, len(steps), MAX_RECORDS):
        yield ResumeRecords(
            id=derived_id("outage", run, steps[first], seen, standing.changed_at),
            workflow=standing.caller.workflow,
            run=run,
            records=tuple(map(Seen, steps[first : first + MAX_RECORDS])),
            seen=seen,
            actor=ENGINE,
            reason=f"{standing.caller.far_side} answers again",
        )
