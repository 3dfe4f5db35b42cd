"""Decides on an order as the engine would, on a run that has been folded here. Nothing is written."""

from collections.abc import Callable
from dataclasses import dataclass

from ..consumers.kin import Kin, kin_of
from ..core.commands import Resume, ResumeRun, RunOrder
from ..core.decision import Decision, Moment
from ..core.errors import RefusedError
from ..core.events import Event
from ..core.machine import State
from ..core.plan import Plan
from ..core.run.decide import decide_run
from ..core.run.relatives import Relatives
from ..core.run.state import Run
from ..log.clock import wall_clock
from .store import Store


@dataclass(frozen=True, slots=True)
class Rehearsal:
    run: Run
    relatives: Relatives

    @classmethod
    async def of(
        cls,
        store: Store,
        run: str,
        *,
        keeps_bundles: bool = False,
        watch: Callable[[Event, State], None] | None = None,
    ) -> "Rehearsal":
        histories = store.histories()
        kin = (await kin_of(store.projections, [run])).get(run, Kin())
        relatives = {name: await histories.run(name) for name in kin.relatives} | dict.fromkeys(kin.callers)
        return cls(await histories.run(run, keeps_bundles=keeps_bundles, watch=watch), relatives)

    @classmethod
    async def before(
        cls, store: Store, order: Resume, watch: Callable[[Event, State], None] | None = None
    ) -> "Rehearsal":
        """With as much of the run as that resume needs."""
        keeps_bundles = isinstance(order, ResumeRun) and order.from_node is not None
        return await cls.of(store, order.run, keeps_bundles=keeps_bundles, watch=watch)

    def decide(self, order: RunOrder, plan: Plan | None = None) -> tuple[Decision, RefusedError | None]:
        """This changes `run`."""
        decision, plans = Decision(), {each.revision: each for each in (self.run.plan, plan or self.run.plan)}
        try:
            decide_run(self.run, order, Moment(wall_clock(), 0.0, plans, relatives=self.relatives), decision)
        except RefusedError as refusal:
            return decision, refusal
        return decision, None
