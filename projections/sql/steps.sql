-- name: steps
SELECT s.step, s.node, s.bundle, s.phase, s.state, s.attempts, s.port, s.label, s.target, s.child,
    s.started_at, s.finished_at, s.due_at,
    (SELECT data FROM events WHERE stream = s.run AND seq = s.output_seq),
    (SELECT data FROM events WHERE stream = s.run AND seq = s.error_seq)
FROM (
    SELECT * FROM steps WHERE run = :run
        [[AND step IN :ids]]
        [[AND step > :last_step]]
        [[AND node = :node]]
        [[AND state IN :states]]
        [[AND phase = :phase]]
        [[AND bundle = :bundle]]
        [[:troubled? AND (error_seq IS NOT NULL OR attempts > 1)]]
    ORDER BY step LIMIT :limit
) s
ORDER BY s.step

-- name: node_counts
SELECT node, phase, state, port, count(*) FROM steps WHERE run = :run
GROUP BY node, phase, state, port ORDER BY node, phase, state, port

-- name: bundle_tallies
SELECT node, CAST(sum(total) AS BIGINT), CAST(sum(succeeded) AS BIGINT), CAST(sum(failed) AS BIGINT),
    CAST(sum(parked) AS BIGINT)
FROM loops WHERE run = :run AND total > 0 GROUP BY node ORDER BY node
