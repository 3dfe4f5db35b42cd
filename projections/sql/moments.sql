-- name: early_event
-- This and the next part the events of steps as the index `late_events_by_step` does.
stream = :run AND seq <= 1000 AND type <> 'BundleStarted' AND type <> 'BundleFinished' [[AND seq <= :through]]

-- name: late_event
stream = :run AND seq > 1000 AND type <> 'BundleStarted' AND type <> 'BundleFinished' [[AND seq <= :through]]

-- name: step_marks
SELECT step, seq, type, at, attempt,
    CASE WHEN type IN :read THEN (SELECT data FROM events e WHERE e.stream = :run AND e.seq = placed.seq) END
FROM (
    SELECT *, row_number() OVER (PARTITION BY step ORDER BY seq) AS place FROM (
        SELECT step, seq, type, at, attempt FROM events WHERE {early_event} AND step IN :steps
        UNION ALL
        SELECT step, seq, type, at, attempt FROM events WHERE {late_event} AND step IN :steps
    ) marks
) placed
WHERE place <= :limit ORDER BY step, seq

-- name: last_step_events
SELECT data FROM events WHERE stream = :run AND seq IN (
    SELECT seq FROM (
        SELECT seq FROM events WHERE {early_event} AND step = :step [[AND type IN :types]]
        UNION ALL
        SELECT seq FROM events WHERE {late_event} AND step = :step [[AND type IN :types]]
        ORDER BY 1 DESC LIMIT :limit
    ) latest
)
ORDER BY seq

-- name: settled_counts
-- The steps that no later event is about, and then all that had begun.
SELECT node, phase, state, port,
    count(*) FILTER (WHERE last_seq <= :through), count(*)
FROM steps WHERE run = :run AND first_seq <= :through
GROUP BY node, phase, state, port

-- name: undone_later
SELECT node, port, count(*) FROM steps
WHERE run = :run AND state = 'undone' AND last_seq <= :through AND step IN (
    SELECT target FROM steps
    WHERE run = :run AND node IN :undone_nodes AND phase = 'undo' AND state IN ('succeeded', 'skipped')
        AND last_seq > :through
)
GROUP BY node, port

-- name: unsettled_counts
-- The other steps that had begun, by the type of their last event, and whether an undo had followed it.
-- Events are looked up one by one: Postgres expects many such steps, and for a join would read the whole run.
WITH early AS MATERIALIZED (
    SELECT step, max(seq) AS seq FROM events WHERE {early_event} AND type IN :moves GROUP BY step
), undos AS MATERIALIZED (
    SELECT target, max(last_seq) AS seq FROM steps
    WHERE run = :run AND node IN :undone_nodes AND phase = 'undo' AND state IN ('succeeded', 'skipped')
        AND last_seq <= :through
    GROUP BY target
), unsettled AS MATERIALIZED (
    SELECT s.step, s.node, s.phase, coalesce((
        SELECT seq FROM events WHERE {late_event} AND step = s.step AND type IN :moves ORDER BY seq DESC LIMIT 1
    ), early.seq) AS seq
    FROM steps s LEFT JOIN early ON early.step = s.step
    WHERE s.run = :run AND s.node IN :nodes AND s.phase IN :phases AND s.state IN :states
        AND s.last_seq > :through AND s.first_seq <= :through
), typed AS MATERIALIZED (
    SELECT *, (SELECT type FROM events e WHERE e.stream = :run AND e.seq = unsettled.seq) AS type FROM unsettled
)
SELECT u.node, u.phase, u.type,
    CASE WHEN u.type IN :read THEN (SELECT data FROM events e WHERE e.stream = :run AND e.seq = u.seq) END,
    coalesce(undos.seq, 0) > u.seq, count(*)
FROM typed u LEFT JOIN undos ON undos.target = u.step
GROUP BY 1, 2, 3, 4, 5

-- name: left_behind
-- Stopped steps that the last resume of the whole run did not reopen.
SELECT node, {last_state}, port, count(*) FROM steps
WHERE run = :run AND node IN :nodes AND phase = 'main' AND state IN ('failed', 'cancelled', 'undone', 'running')
    AND last_seq < (
        SELECT max(resumed_seq) FROM passes WHERE run = :run AND scope = 'run' [[AND resumed_seq <= :through]])
GROUP BY 1, 2, 3
