"""Invariants 3 and 4: the far side's ledger against the attempts in the log."""

from collections import Counter, defaultdict

from mulligan.core import events as e
from mulligan.core.values import Inline
from tests.simulation.far_side import receipts_in


def _by_attempt(replay, kind):
    return {(entry.event.stream, entry.body.step, entry.body.attempt): entry for entry in replay.of(kind)}


def each_attempt_has_one_ending(simulation):
    for run in simulation.replay.runs:
        running, last = {}, Counter()
        for entry in simulation.replay.streams[run]:
            body, where = entry.body, f"event {entry.event.seq} of run {run}"
            if isinstance(body, e.AttemptStarted):
                if body.step in running or body.attempt != last[body.step] + 1:
                    yield f"{where} starts attempt {body.attempt} out of turn"
                running[body.step] = last[body.step] = body.attempt
            elif isinstance(body, e.AttemptEnded) and running.pop(body.step, None) != body.attempt:
                yield f"{where} ends an attempt that is not running"
            elif isinstance(body, e.RunFinished) and running:
                yield f"{where} finishes it while attempts of the steps {list(running)} have no ending"


def visits_match_durable_attempts(simulation):
    starts = _by_attempt(simulation.replay, e.AttemptStarted)
    endings = _by_attempt(simulation.replay, e.AttemptEnded)
    seen = set()
    for visit in simulation.far_side.ledger:
        attempt = visit.run, visit.step, visit.attempt
        name = f"attempt {visit.attempt} of step {visit.step} of run {visit.run}"
        start, ending = starts.get(attempt), attempt in endings and endings[attempt].body
        if start is None or start.time > visit.time:
            yield f"{name} reached the far side before its start was durable"
        elif attempt in seen:
            yield f"{name} reached the far side twice"
        elif visit.key != start.body.idempotency_key:
            yield f"{name} sent a key other than the one in the log"
        elif isinstance(ending, e.AttemptSucceeded):
            if isinstance(ending.output, Inline) and receipts_in(ending.output.json) not in (
                [],
                [visit.receipt],
            ):
                yield f"{name} has the result of another attempt"
        elif ending and ending.error.effect == "none" and visit.receipt:
            yield f"{name} had an effect, and the log says that it had none"
        seen.add(attempt)


class _Places:
    """Names a step so that it keeps its name when it is dropped and made again: in a child or retry too."""

    def __init__(self, replay):
        self._replay = replay
        self.steps = {
            (entry.event.stream, entry.body.step): entry.body for entry in replay.of(e.AttemptStarted)
        }
        self._several = {}

    def of(self, run, step):
        body, parent = self.steps[run, step], self._parent(run)
        if body.phase != "main" or body.node in self.several(run):
            return run, step
        return *(self.of(parent.run, parent.step) if parent else (self.first(run),)), (body.node, body.bundle)

    def first(self, run):
        """The run that this one is a retry of, through any others."""
        original = self._replay.runs[run].start.retry_of
        return self.first(original) if original else run

    def _parent(self, run):
        """The retry of a child does the work of that child."""
        return self._replay.runs[self.first(run)].start.parent

    def chain(self, run, step):
        """The step, and those that called its run."""
        parent = self._parent(run)
        return [(run, step), *(self.chain(parent.run, parent.step) if parent else ())]

    def several(self, run):
        """The nodes that may rightly run twice for a bundle: once for each edge, or for each failure."""
        if run not in self._several:
            revisions = {entry.event.revision for entry in self._replay.streams[run]}
            edges = {
                (node.id, port, target, self._replay.plans[revision].nodes[target].is_merge)
                for revision in revisions
                for node in self._replay.plans[revision].nodes.values()
                for port, targets in node.edges.items()
                for target in targets
            }
            ways_in = Counter(target for _, _, target, is_merge in edges if not is_merge)
            found = {target for _, port, target, _ in edges if port == "error" or ways_in[target] > 1}
            while more := {target for source, _, target, _ in edges if source in found} - found:
                found |= more
            self._several[run] = found
        return self._several[run]


def _undos(replay):
    """When the work of each step was undone."""
    targets = {
        (entry.event.stream, entry.body.step): entry.body.target for entry in replay.of(e.UndoRequested)
    }
    undos = defaultdict(list)
    for entry in replay.of(e.AttemptSucceeded | e.OutputSupplied):
        if entry.body.phase == "undo":
            undos[entry.event.stream, targets[entry.event.stream, entry.body.step]].append(entry)
    return undos


def _runs_once(replay, start):
    body = start.body
    if body.phase == "main":
        return not replay.plans[start.event.revision].nodes[body.node].action.repeatable
    revisions = {entry.event.revision for entry in replay.streams[start.event.stream]}
    nodes = (replay.plans[revision].nodes.get(body.node) for revision in revisions)
    return not any(getattr(getattr(node, body.phase, None), "repeatable", False) for node in nodes)


def _taken_up(replay, chain):
    """Whether a child has gone on without its parent, so that the two may be at work side by side."""
    runs = [run for run, _ in chain[:-1]]
    resumes = (entry.body for run in runs for entry in replay.of(e.RunResumed, run))
    return any(replay.runs[run].start.retry_of for run in runs) or any(not b.parent_attempt for b in resumes)


def _forced(replay, chains):
    """Each order with force that began or resumed one of these runs. It may take either past the other."""
    runs = {run for chain in chains for run, _ in chain}
    retries = (entry for entry in replay.of(e.RunRetried) if entry.body.retry in runs)
    resumes = (entry for run in runs for entry in replay.of(e.RunResumed, run))
    return [entry for entry in (*retries, *resumes) if entry.body.force]


def once_only_work_is_not_repeated(simulation):
    """Neither within a run and its children, nor between a run and its retries."""
    replay = simulation.replay
    starts, places, undos = _by_attempt(replay, e.AttemptStarted), _Places(replay), _undos(replay)
    writes = {(v.run, v.step, v.attempt) for v in simulation.far_side.ledger if v.receipt}
    # A write that the far side has denied is for invariant 21 to judge.
    writes -= {key for key, each in _by_attempt(replay, e.QuestionAnswered).items() if not each.body.found}
    done = [start for attempt, start in starts.items() if attempt in writes]
    done = sorted((start for start in done if _runs_once(replay, start)), key=lambda start: start.time)
    last = {}
    for start in done:
        run, step = start.event.stream, start.body.step
        earlier = last.get(place := places.of(run, step))
        last[place] = start
        if earlier is None:
            continue
        before = places.chain(earlier.event.stream, earlier.body.step)
        chains = before, places.chain(run, step)
        # Undoing the step that called a child undoes the child, also what is done in it afterwards.
        if earlier.event.stream != run and any(undos[each] for each in before[1:]):
            continue
        tops = {chain[-1][0] for chain in chains}
        apart = earlier.event.stream != run and any(_taken_up(replay, chain) for chain in chains)
        if (len(tops) > 1 or apart) and any(entry.time <= start.time for entry in _forced(replay, chains)):
            continue
        excuses = [undo for each in before for undo in undos[each]]
        for each, _ in places.chain(run, step):
            excuses += [entry for entry in replay.of(e.RunResumed, each) if entry.body.force]
        if not any(earlier.time <= excuse.time <= start.time for excuse in excuses):
            yield (
                f"'{start.body.node}' had its effect after event {earlier.event.seq} of run "
                f"{earlier.event.stream}, and again after event {start.event.seq} of run {run}"
            )


def keys_change_only_after_an_undo(simulation):
    """The far side drops a request whose key it knows. That must happen to repeats, and only to them."""
    replay = simulation.replay
    places, undos, last = _Places(replay), _undos(replay), {}
    senders = defaultdict(set)
    for start in replay.of(e.AttemptStarted):
        run, body = start.event.stream, start.body
        if body.idempotency_key is None or body.node in places.several(run) or len(body.bundle) > 1:
            continue
        earlier = last.get((run, body.node, body.bundle))
        last[run, body.node, body.bundle] = start
        senders[run, body.node, body.idempotency_key].add(body.step)
        if earlier is None:
            continue
        # A step that is done over sends the key of the first, whose undo uses that key up for both.
        undone = any(
            earlier.event.seq < undo.event.seq < start.event.seq
            for step in senders[run, body.node, earlier.body.idempotency_key]
            for undo in undos[run, step]
        )
        taken_over = any(
            earlier.event.seq < entry.event.seq < start.event.seq
            and e.UndoneKey(body.node, body.phase, earlier.body.idempotency_key) in entry.body.keys
            for entry in replay.of(e.UndoneKeysInherited, run)
        )
        same = body.idempotency_key == earlier.body.idempotency_key
        if same == (undone or taken_over):
            how = "the key of work that was undone" if same else "a new key for the same work"
            yield f"event {start.event.seq} of run {run} sends {how}"
