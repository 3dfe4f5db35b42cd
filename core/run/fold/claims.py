"""Events of a run's claims, and what its other events mean for them."""

from collections.abc import Iterable

from ... import events as e
from .. import tree
from ..claim_state import Aftermath, Claim
from ..lineage import Lineage
from ..state import Run, Step
from ..step_state import WAITING
from .registry import run_event, step_event


def _ask(run: Run, claim: Claim, to: e.ClaimState) -> None:
    run.claims.unanswered.pop(claim.asked_seq, None)
    claim.to, claim.asked_seq = to, run.seq
    run.claims.unanswered[run.seq] = claim


def _pin(run: Run, claim: Claim, pins: bool) -> None:
    if claim.pins != pins:
        claim.pins = pins
        tree.pin_for_claim(run, claim.step.frame, 1 if pins else -1)


@step_event(e.ClaimRequested)
def _claim_requested(run: Run, step: Step, body: e.ClaimRequested, event: e.Event) -> None:
    claim = earlier = run.claims.by_key.get((body.node, body.claimed_key))
    if isinstance(claim, Claim):
        claim.aftermath.lasting |= claim.has_effect and not claim.aftermath.stands  # by way of its loop
        claim.step.claim = None if claim.step.claim is claim else claim.step.claim
        _pin(run, claim, False)
        claim.step, claim.keep_seconds, claim.given_up = step, body.keep_seconds, False
    else:
        lasting = earlier is not None or not run.speaks_for_workflow
        claim = Claim(body.node, body.claimed_key, step, body.keep_seconds, aftermath=Aftermath(lasting))
    step.claim = run.claims.by_key[body.node, body.claimed_key] = claim
    run.claims.open[claim] = None
    _pin(run, claim, not claim.aftermath.lasting)
    _ask(run, claim, "held")


def _claim_of(run: Run, body: e.ClaimChanging | e.ClaimAnswered) -> Claim:
    claim = run.claims.by_key[body.node, body.claimed_key]
    assert isinstance(claim, Claim)
    return claim


@run_event(e.ClaimChanging)
def _claim_changing(run: Run, body: e.ClaimChanging, event: e.Event) -> None:
    _ask(run, _claim_of(run, body), body.to)


@run_event(e.ClaimAnswered)
def _claim_answered(run: Run, body: e.ClaimAnswered, event: e.Event) -> None:
    claims, claim = run.claims, _claim_of(run, body)
    del claims.unanswered[claim.asked_seq]
    if claim in claims.to_regain:
        del claims.to_regain[claim]
        claim.to = "held" if body.granted else "released"
        if not claims.to_regain:
            run.touched += run.everything_open()
    elif not body.granted and body.to != "released":
        del claims.open[claim], claims.by_key[claim.node, claim.key]
        claim.step.claim = None if claim.step.claim is claim else claim.step.claim
        _pin(run, claim, False)


def note_resume(run: Run, roots: Iterable[Step]) -> None:
    """A key that was given up with a record is needed again only if other work goes on from it."""
    if released := [claim for claim in run.claims.open if claim.to == "released" and claim.stands]:
        going_on = Lineage((*roots, *run.open.values(), *run.records.values()))
        needed = (each for each in released if not each.given_up or each.leads_on(going_on))
        run.claims.to_regain = dict.fromkeys(needed)


def note_effect(run: Run, step: Step) -> None:
    """The step has had an effect at its far side, or may have."""
    if step.phase == "undo" or step.action.only_reads:
        return
    lasting = step.phase == "confirm" or (step.effect.stands and step.node.undo is None)
    lineage = Lineage([step.entry.step if step.phase == "confirm" and step.entry else step])
    claims = [cause.claim for cause in lineage.steps if cause.claim is not None]
    for aftermath in [each.aftermath for each in claims] + [each.aftermath for each in lineage.loops]:
        aftermath.lasting |= lasting
        if aftermath.lasting:
            aftermath.steps.clear()
        else:
            aftermath.steps[step] = None
    for claim in claims if lasting else ():
        _pin(run, claim, False)


def note_discard(run: Run, step: Step) -> None:
    """The merges that wait for the step are given up with it."""
    merges = (
        each for each in step.frame.merges if each.state is WAITING and each.node.id in step.node.merges
    )
    lineage = Lineage([step, *merges])
    claims = run.claims.open if lineage.loops else filter(None, (cause.claim for cause in lineage.steps))
    for claim in claims:
        claim.given_up |= claim.step in lineage
