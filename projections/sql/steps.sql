-- name: step_state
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

-- name: steps
SELECT s.step, s.node, s.bundle, s.phase, {step_state}, s.attempts, s.port, s.label, s.target, s.child,
    s.started_at, s.finished_at, s.due_at,
    (SELECT data FROM events WHERE stream = s.run AND seq = s.output_seq),
    (SELECT data FROM events WHERE stream = s.run AND seq = s.error_seq)
FROM (
    SELECT * FROM steps WHERE run = :run
        [[AND step IN :ids]]
        [[AND step > :last_step]]
        [[AND node = :node]]
        [[AND {step_state} IN :states]]
        [[AND phase = :phase]]
        [[AND bundle = :bundle]]
        [[:troubled? AND (error_seq IS NOT NULL OR attempts > 1)]]
    ORDER BY step LIMIT :limit
) s
ORDER BY s.step

-- name: node_counts
SELECT node, phase, {step_state}, port, CAST(sum(steps) AS BIGINT)
FROM (
    SELECT node, phase, state, port, count(*) AS steps FROM steps WHERE run = :run
    GROUP BY node, phase, state, port
) counted
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4 NULLS FIRST

-- name: bundle_tallies
SELECT node, CAST(sum(total) AS BIGINT), CAST(sum(succeeded) AS BIGINT), CAST(sum(failed) AS BIGINT),
    CAST(sum(parked) AS BIGINT)
FROM loops WHERE run = :run AND total > 0 GROUP BY node ORDER BY node
