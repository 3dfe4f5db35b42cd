-- name: last_state
-- No event ends a loop that its run leaves unfinished. It waits for parked bundles, or it was given up.
CASE WHEN state <> 'running' THEN state ELSE (
    SELECT CASE
        WHEN finished_at IS NULL THEN 'running'
        WHEN status IN ('succeeded', 'warning') AND EXISTS (
            SELECT 1 FROM incomplete i WHERE i.run = :run AND i.status IN ('unresolved', 'scheduled')
        ) THEN 'waiting'
        ELSE 'cancelled'
    END
    FROM runs WHERE id = :run
) END

-- name: may_be_superseded
state IN ('failed', 'cancelled', 'running', 'routed', 'committed', 'ignored', 'substituted', 'skipped')

-- name: step_state
-- Where no event names the steps that a resume drops, they are known by two traces.
-- A resume of the whole run reopens each stopped step, unless one before it runs again and replaces it.
-- One that was only held is not reopened, and simply begins.
-- And once work has been taken back, a later step of the same node and bundle is the replacement.
CASE
    WHEN phase <> 'main' OR NOT {may_be_superseded} THEN {last_state}
    WHEN dropped_seq > last_seq THEN 'superseded'
    WHEN state IN ('failed', 'cancelled') AND attempts > 0 THEN CASE
        WHEN last_seq < (SELECT resumed_seq FROM runs WHERE id = :run) THEN 'superseded' ELSE state END
    WHEN last_seq > (SELECT guessed_seq FROM runs WHERE id = :run) THEN {last_state}
    WHEN state NOT IN ('running', 'skipped') AND (SELECT handled_errors FROM runs WHERE id = :run) = 0
        THEN 'superseded'
    WHEN step IN (
        SELECT step FROM (
            SELECT step, state, last_seq, max(first_seq) OVER (PARTITION BY node, bundle) AS latest_seq
            FROM steps WHERE run = :run AND phase = 'main'
        ) twins
        WHERE {may_be_superseded} AND latest_seq > last_seq
            AND latest_seq > (SELECT guessed_seq FROM runs WHERE id = :run)
    ) THEN 'superseded'
    ELSE {last_state}
END

-- name: steps
SELECT s.step, s.node, s.bundle, s.phase, s.shown_state, s.attempts, s.port, s.label, s.target, s.child,
    s.started_at, s.finished_at, s.due_at,
    (SELECT data FROM events WHERE stream = s.run AND seq = s.output_seq),
    (SELECT data FROM events WHERE stream = s.run AND seq = s.error_seq),
    h.far_side, h.connection, h.why, h.since
FROM (
    SELECT *, {step_state} AS shown_state FROM steps WHERE run = :run
        [[AND step IN :ids]]
        [[AND step > :last_step]]
        [[AND node = :node]]
        [[AND {step_state} IN :states]]
        [[AND phase = :phase]]
        [[AND bundle = :bundle]]
        [[:troubled? AND (error_seq IS NOT NULL OR attempts > 1
            OR step IN (SELECT step FROM held_steps WHERE run = :run))]]
    ORDER BY step LIMIT :limit
) s
LEFT JOIN held_steps h ON h.run = s.run AND h.step = s.step
ORDER BY s.step

-- name: node_counts
SELECT node, phase, state, port, CAST(sum(steps) AS BIGINT)
FROM (
    SELECT node, phase, state, port, count(*) AS steps FROM steps WHERE run = :run AND NOT {may_be_superseded}
    GROUP BY node, phase, state, port
    UNION ALL
    SELECT node, phase, {step_state}, port, 1 FROM steps WHERE run = :run AND {may_be_superseded}
) counted
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4 NULLS FIRST

-- name: bundle_tallies
SELECT node, CAST(sum(total) AS BIGINT), CAST(sum(succeeded) AS BIGINT), CAST(sum(failed) AS BIGINT),
    CAST(sum(parked) AS BIGINT)
FROM loops WHERE run = :run AND total > 0 AND (
    (SELECT redone_seq FROM runs WHERE id = :run) = 0
    OR (SELECT {step_state} FROM steps WHERE run = :run AND step = loops.step) <> 'superseded'
)
GROUP BY node ORDER BY node

-- name: supplied_nodes
SELECT DISTINCT node FROM steps WHERE run = :run AND state = 'skipped' AND {step_state} = 'skipped' ORDER BY node
