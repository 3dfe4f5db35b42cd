-- name: early_event
-- This and the next part the events of steps as the index `late_events_by_step` does.
stream = :run AND seq <= 1000 AND type <> 'BundleStarted' AND type <> 'BundleFinished' [[AND seq <= :through]]

-- name: late_event
stream = :run AND seq > 1000 AND type <> 'BundleStarted' AND type <> 'BundleFinished' [[AND seq <= :through]]

-- name: step_marks
SELECT step, seq, type, at, attempt FROM events WHERE {early_event} AND step IN :steps
UNION ALL
SELECT step, seq, type, at, attempt FROM events WHERE {late_event} AND step IN :steps
ORDER BY 1, 2 LIMIT :limit

-- name: last_step_events
SELECT data FROM events WHERE stream = :run AND seq IN (
    SELECT seq FROM (
        SELECT seq FROM events WHERE {early_event} AND step = :step
        UNION ALL
        SELECT seq FROM events WHERE {late_event} AND step = :step
        ORDER BY 1 DESC LIMIT :limit
    ) latest
)
ORDER BY seq

-- name: sets_state
type NOT IN ('RetryDeclined', 'ChildOverdue', 'ChildReturned', 'IncompleteResolved')

-- name: settled_counts
-- The steps that no later event is about.
SELECT node, phase, state, port, count(*) FROM steps WHERE run = :run AND last_seq <= :through
GROUP BY node, phase, state, port

-- name: undone_later
SELECT target.node, target.port, count(*)
FROM steps undo JOIN steps target ON target.run = undo.run AND target.step = undo.target
WHERE undo.run = :run AND undo.node IN :nodes AND undo.phase = 'undo'
    AND undo.state IN ('succeeded', 'skipped') AND undo.last_seq > :through
    AND target.state = 'undone' AND target.last_seq <= :through
GROUP BY target.node, target.port

-- name: unsettled_counts
-- The other steps that had begun, by the type of their last event, and whether an undo had followed it.
WITH early AS MATERIALIZED (
    SELECT step, max(seq) AS seq FROM events WHERE {early_event} AND {sets_state} GROUP BY step
), undos AS MATERIALIZED (
    SELECT target, max(last_seq) AS seq FROM steps
    WHERE run = :run AND node IN :nodes AND phase = 'undo' AND state IN ('succeeded', 'skipped')
        AND last_seq <= :through
    GROUP BY target
), unsettled AS MATERIALIZED (
    SELECT s.step, s.node, s.phase, coalesce((
        SELECT seq FROM events WHERE {late_event} AND step = s.step AND {sets_state} ORDER BY seq DESC LIMIT 1
    ), early.seq) AS seq
    FROM steps s LEFT JOIN early ON early.step = s.step
    WHERE s.run = :run AND s.last_seq > :through AND s.first_seq <= :through
)
SELECT u.node, u.phase, (SELECT type FROM events WHERE stream = :run AND seq = u.seq),
    coalesce(undos.seq, 0) > u.seq, count(*)
FROM unsettled u LEFT JOIN undos ON undos.target = u.step
GROUP BY 1, 2, 3, 4
