"""Events about a run as a whole."""

from ... import events as e
from ..state import Run, Stop
from .registry import run_event


@run_event(e.UndoneKeysInherited)
def _keys_inherited(run: Run, body: e.UndoneKeysInherited, event: e.Event) -> None:
    run.effects.undone_keys.update(body.keys)


@run_event(e.RunAdmitted)
def _admitted(run: Run, body: e.RunAdmitted, event: e.Event) -> None:
    run.status, run.was_admitted, run.has_place = "running", True, True
    run.started_at, run.last_succeeded_at = body.started_at, body.last_succeeded_at
    if body.state is not None:
        run.remembered, run.remembered_as_of = body.state, body.as_of
    run.touched += run.everything_open()


@run_event(e.RunKeyed)
def _keyed(run: Run, body: e.RunKeyed, event: e.Event) -> None:
    run.order_key = body.order_key
    if body.error is not None:
        run.status, run.has_place = "running", True
        run.stop = run.stop or Stop("failed", None, body.error)
        run.touched += run.open.values()


@run_event(e.RunRested)
def _rested(run: Run, body: e.RunRested, event: e.Event) -> None:
    run.has_place = False


@run_event(e.RunRequeued)
def _requeued(run: Run, body: e.RunRequeued, event: e.Event) -> None:
    run.status, run.queued_seq = "queued", event.seq


@run_event(e.CancelRequested)
def _cancel_requested(run: Run, body: e.CancelRequested, event: e.Event) -> None:
    if run.stop is None or run.stop.status == "succeeded":
        run.stop = Stop("cancelled", "staged")
    run.stop.gentle &= body.gentle
    if body.rollback:
        run.stop.undo = "run"
    run.status = "running"
    run.touched += run.open.values()


@run_event(e.ParentCalled)
def _parent_called(run: Run, body: e.ParentCalled, event: e.Event) -> None:
    run.parent_attempt = body.parent_attempt


@run_event(e.RunRetried)
def _retried(run: Run, body: e.RunRetried, event: e.Event) -> None:
    run.retries[body.retry] = event.seq


@run_event(e.RunFinished)
def _finished(run: Run, body: e.RunFinished, event: e.Event) -> None:
    run.status, run.error, run.outputs = body.status, body.error, body.outputs
    run.has_ended_before, run.ledger.to_settle = True, None
    run.ledger.rolling_back.clear()
    run.claims.to_regain.clear()
