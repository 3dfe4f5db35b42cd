"""What has happened in a run: its steps, their attempts, and its events."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any, NotRequired, get_args

from typing_extensions import TypedDict

from ...core import events as e
from ...core.clock import rfc3339
from ...core.events import Excuse, HeldFor, Phase
from ...projections.paging import PAGE_LIMIT, Page
from ...projections.steps import ALL_STEPS, StepFilter, StepState, bundle_text
from ..answers.events import Event, shown_event
from ..answers.failures import Failure, optional_failure
from ..answers.rows import Time, page, view
from ..answers.values import Values
from ..arguments.filters import statuses
from ..arguments.keys import After, Brief, Cursor, EventTypes, LastEventId, Limit, Number, Whole
from ..arguments.lookup import ended
from ..declaration.operation import Message, Noun, operation, stream
from ..declaration.parameters import Fields, Key
from ..events import foreign_event_id

CHANGES_OF_A_STEP = 150
_Changes = Annotated[bool, Key(f"Give each step's first {CHANGES_OF_A_STEP} events as its `changes`.")]


class Supplier(TypedDict):
    """Who typed a step's output in, and why. It did not come from the far side."""

    actor: str | None
    reason: str | None


class Change(TypedDict):
    """An event of a step, less its contents. If it moves the step, `state` says where to."""

    seq: int
    type: str
    at: Time
    attempt: int | None
    state: str | None
    excuse: Excuse | None


class Held(TypedDict):
    """The outage or the operator's hold that a step waits out. It has this also while it probes."""

    farSide: str
    connection: str | None
    why: HeldFor
    since: Time


class StepBasics(TypedDict):
    """What is told of a step both now and as of an earlier event."""

    id: int
    node: str
    bundle: list[int]
    status: str
    attempts: int
    port: str | None
    output: Any
    error: Failure | None
    state: str
    phase: Phase


class Step(StepBasics):
    """`state` is `status`, but tells apart the failures that were `routed` or `committed`."""

    label: str | None
    child: str | None
    startedAt: Time
    finishedAt: Time | None
    dueAt: Time | None
    supplied: Supplier | None
    held: Held | None
    changes: NotRequired[list[Change]]


class Question(TypedDict):
    """Whether an attempt had its effect, as `reconcile` asked it. `found` is null unless it was answered."""

    askedAt: Time
    config: Any
    found: bool | None
    result: Any
    error: Failure | None


class Attempt(TypedDict):
    """One try of a step. `ending` is the type of the event that ended it; `delaySeconds` the wait after.

    One that has an `excuse` does not count against the step's `retry`.
    """

    attempt: int
    startedAt: Time
    config: Any
    idempotencyKey: str | None
    ending: str | None
    durationSeconds: float | None
    error: Failure | None
    delaySeconds: float | None
    farSide: str | None
    probe: bool
    excuse: Excuse | None
    questions: list[Question]


_KEYS = {
    "ids": Key(name="id", kind=list[Number] | None, read=tuple, write=list),
    "statuses": statuses("a step", get_args(StepState)),
    "troubled": Key("Only with an error, or more than one attempt, or that were held or in doubt."),
    "bundle": Key(
        kind=str | None,
        read=lambda text: tuple(map(int, filter(None, text.split(".")))),
        write=bundle_text,
        limits={"pattern": r"^([0-9]{1,15}(\.[0-9]{1,15})*)?$", "examples": ["2.0"]},
    ),
}
OnlySteps = Annotated[StepFilter, Fields("StepConditions", StepFilter, _KEYS)]


class RunSteps(Noun):
    tag = "runs"

    @operation("list_steps", "GET /runs/{run}/steps", "viewer")
    async def steps(
        self,
        run: str,
        only: OnlySteps = ALL_STEPS,
        *,
        limit: Limit = 200,
        cursor: Cursor = None,
        whole: Whole = False,
        brief: Brief = False,
        changes: _Changes = False,
    ) -> Page[Step]:
        store = await self._store()
        run = await store.projections.runs.resolve(run)
        found = await store.projections.steps.page(run, only, limit=limit, cursor=cursor)
        listed = await page(partial(view, Step), found, store.payloads, whole=whole, brief=brief)
        if changes:
            own = {step["id"]: step.setdefault("changes", []) for step in listed["items"]}
            for mark in await store.projections.moments.marks(run, own, CHANGES_OF_A_STEP):
                own[mark.step].append(view(Change, mark))
        return listed

    @operation("list_events", "GET /runs/{run}/history", "viewer")
    async def history(
        self,
        run: str,
        *,
        after: After = 0,
        node: str | None = None,
        step: Number | None = None,
        types: EventTypes = (),
        limit: Limit = PAGE_LIMIT,
        cursor: Cursor = None,
        whole: Whole = False,
        brief: Brief = False,
    ) -> Page[Event]:
        store = await self._store()
        run = await store.projections.runs.resolve(run)
        found = await store.projections.events.page(
            run, after=after, node=node, step=step, types=types, limit=limit, cursor=cursor
        )
        return await page(shown_event, found, store.payloads, whole=whole, brief=brief)

    @stream("follow_run", "/runs/{run}/follow", "viewer")
    async def follow(
        self, run: str, after: After = 0, *, types: EventTypes = (), last_event_id: LastEventId = None
    ) -> AsyncGenerator[Message, None]:
        """The run's events after that `seq`, as they happen, until it has ended."""
        if last_event_id and not re.fullmatch("[0-9]{1,15}", last_event_id):
            raise foreign_event_id()
        store, after = await self._store(), int(last_event_id or after)
        run, events = await store.projections.runs.resolve(run), store.projections.events
        yield Message()
        async with aclosing(self._session.waiting.changes([run])) as changes:
            async for _ in changes:
                # In this order: if the run has ended, its last event is among those read next.
                over, through = bool(await ended(store, [run])), await events.last_seq(run)
                while after < through:
                    found = await events.page(run, after=after, through=through, types=types)
                    for event in (await page(shown_event, found, store.payloads))["items"]:
                        yield Message(str(event["seq"]), event)
                    after = found["items"][-1].seq if found["cursor"] else through
                if over:
                    return


def attempts_in(history: Iterable[e.Event], values: Values) -> list[Attempt]:
    """The attempts that the events of one step tell of."""
    found: list[Attempt] = []
    for each in history:
        match body := each.body:
            case e.AttemptStarted():
                unended = dict.fromkeys(("ending", "durationSeconds", "error", "delaySeconds", "excuse"))
                found.append(view(Attempt, body, values, startedAt=rfc3339(each.at), questions=[], **unended))
            case e.AttemptEnded():
                found[-1]["ending"] = type(body).__name__
                found[-1]["durationSeconds"] = body.duration_seconds
                found[-1]["error"] = optional_failure(getattr(body, "error", None), values)
            case e.RetryScheduled():
                found[-1]["delaySeconds"] = body.delay_seconds
                found[-1]["excuse"] = body.excuse
            case e.QuestionAsked():
                unanswered = dict.fromkeys(("found", "result", "error"))
                asked = view(Question, body, values, askedAt=rfc3339(each.at), **unanswered)
                found[-1]["questions"].append(asked)
            case e.QuestionAnswered() if found[-1]["questions"]:
                found[-1]["questions"][-1].update({"found": body.found, "result": values.data(body.result)})
            case e.QuestionFailed() if found[-1]["questions"]:
                found[-1]["questions"][-1]["error"] = optional_failure(body.error, values)
    return found
