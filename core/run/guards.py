"""What makes a resume or a retry unsafe or impossible, each as a sentence for the operator."""

from collections.abc import Mapping

from ..decision import Overruled
from ..errors import RefusedError
from ..graph import follows_success
from ..plan import Plan
from .failures import needs_force
from .fallout import Fallout
from .state import CLOSED, Loop, Run, Step
from .tasks import unused_key


def force_needed(reason: str) -> RefusedError:
    return RefusedError(f"{reason}; use --force to run it again all the same", "needs-force")


def spent_nodes(run: Run) -> list[str]:
    """The nodes whose once-only work a retry would repeat. An error route answers a failure of its own."""
    in_doubt = (s for s in (*run.open.values(), *run.records.values()) if s.spent and s.phase != "undo")
    nodes = (node for node, count in run.spent.items() if count > 0)
    return list(dict.fromkeys((*nodes, *sorted(run.confirmed_once), *(step.node.id for step in in_doubt))))


def may_yet_spend(run: Run) -> bool:
    """Whether resolving its records could do once-only work. Its parent would never hear of that."""
    nodes = run.plan.nodes.values()
    return bool(run.records) and any(not node.action.repeatable and not node.on_route for node in nodes)


def misfit(run: Run, plan: Plan) -> str | None:
    """Why the run cannot go on under that plan, if it cannot."""
    if plan.workflow != run.workflow:
        return f"it defines workflow '{plan.workflow}', and the run is of '{run.workflow}'"
    for name in sorted(run.reached):
        old, new = run.plan.nodes[name], plan.nodes.get(name)
        if new is None:
            return f"the run has reached node '{name}', which is gone"
        if new.action.slug != old.action.slug:
            return f"node '{name}' was a {old.action.slug} and is now a {new.action.slug}"
        if new.loops != old.loops:
            return f"node '{name}' was in the loops {list(old.loops)} and is now in {list(new.loops)}"
    return None


def repeat(step: Step, *, afresh: bool = False) -> str | None:
    if not needs_force(step, afresh=afresh):
        return None
    if step.child is not None:
        return f"the child run of {step} has a step that runs once and would run again"
    return f"{step} runs once, and {'its effect is unknown' if step.unknown else 'it has already run'}"


def _ran_unmarked(step: Step, overruled: Overruled) -> bool:
    """Whether it was tried as safe to repeat, which it is now known not to be."""
    tried = step.attempts > 0 and not (step.overruled or step.undone)
    return tried and (step.node.id, step.phase) in overruled.get(step.revision, ())


def _spent_in_freed_bundles(loop: Loop, overruled: Overruled) -> set[str]:
    tried = loop.freed_repeatable
    return loop.freed_spent | {node for node, under in tried if (node, "main") in overruled.get(under, ())}


def repeats(
    run: Run, roots: Mapping[int, bool], fallout: Fallout, overruled: Overruled, skipped: Step | None = None
) -> str | None:
    """The first once-only work that reopening these steps would repeat.

    Steps on the error route of a reopened step run again only for a new failure, so they count only if
    they were left in doubt.
    """
    reopened = [run.steps[step] for step in roots]
    following: set[str] = set()
    for name in {step.node.id for step in (*reopened, *fallout.loops.values())}:
        following |= follows_success(run.plan, name)
    again = [(step, roots[step.id]) for step in reopened]
    again += [(step, True) for step in fallout if step.node.id in following or step.status not in CLOSED]
    for step, afresh in again:
        if step is not skipped and (reason := repeat(step, afresh=afresh)):
            return reason
        if step is not skipped and afresh and _ran_unmarked(step, overruled):
            return f"{step} is now known to run once, and may have had its effect"
        # Skipping a loop forgets its bundles too, so no later resume would know what they have done.
        if afresh and step.loop and (spent := _spent_in_freed_bundles(step.loop, overruled) & following):
            return f"step '{min(spent)}' runs once, and has already run for bundles of loop '{step.node.id}'"
    return None


def keys_at_stake(run: Run) -> list[Step]:
    """The steps that are safe to repeat only under the key that they have already sent."""
    return [step for step in run.steps.values() if step.key is not None and step.unknown]


def key_change(run: Run, step: Step, plan: Plan, edited: bool, keys: Mapping[str, str]) -> str | None:
    if step.key is None or not step.unknown or keeps_key(step, plan, edited):
        return None
    new_key = keys.get(str(step.id))
    if new_key is not None and unused_key(run, step, new_key) == step.key:
        return None
    return f"the effect of {step} is unknown, and the change gives it another idempotency key"


def keeps_key(step: Step, plan: Plan, edited: bool) -> bool:
    """Whether nothing has changed that the step's key was made from."""
    return not edited and (step.phase != "main" or step.key_revision == plan.revision)
