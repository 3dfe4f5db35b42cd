-- name: stored_events
SELECT seq, data FROM events
WHERE stream = :stream AND seq > :after
    [[AND seq <= :through]]
    [[AND type IN :types]]
    [[AND node = :node]]
    [[AND step = :step
        AND seq >= (SELECT first_seq FROM steps WHERE run = :stream AND step = :step)
        AND seq <= (SELECT last_seq FROM steps WHERE run = :stream AND step = :step)]]
ORDER BY seq LIMIT :limit

-- name: first_events
SELECT stream, data FROM events WHERE stream IN :streams AND seq = 1

-- name: last_seq
SELECT seq FROM events WHERE stream = :stream [[AND type = :type]] ORDER BY seq DESC LIMIT 1

-- name: existing_streams
-- One statement, so that the checkpoint is that of the rows.
SELECT stream, CAST(NULL AS BIGINT) FROM events WHERE stream IN :streams AND seq = 1
UNION ALL
SELECT NULL, next_offset FROM partition_checkpoints WHERE log_partition = :partition

-- name: short_histories
-- Of a longer history only the event that shows it to be so.
SELECT stream, seq, data FROM events e
WHERE stream IN :streams AND seq <= :most + 1
    AND (seq > :most OR NOT EXISTS (SELECT 1 FROM events WHERE stream = e.stream AND seq = :most + 1))
UNION ALL
SELECT NULL, next_offset, NULL FROM partition_checkpoints WHERE log_partition = :partition
ORDER BY 1, 2

-- name: stream_extent
SELECT
    (SELECT next_offset FROM partition_checkpoints WHERE log_partition = :partition),
    (SELECT seq FROM events WHERE stream = :stream ORDER BY seq DESC LIMIT 1)
    [[, (SELECT seq FROM events WHERE stream = :stream AND type = :type ORDER BY seq DESC LIMIT 1)]]

-- name: owing_streams
SELECT 'workflow:' || name, 0 AS rank, deployed_at AS age FROM workflows
WHERE log_partition = :partition AND revision IS NOT NULL
UNION
SELECT stream, 0, 0 FROM events WHERE stream = 'far-sides:all' AND seq = 1 AND log_partition = :partition
UNION
SELECT id, 1, created_at FROM runs
WHERE log_partition = :partition AND status <> 'succeeded' AND status IN ('queued', 'running')
UNION
SELECT r.id, 1, r.created_at FROM incomplete i JOIN runs r ON r.id = i.run
WHERE i.status IN ('scheduled', 'running') AND r.log_partition = :partition
    AND r.status NOT IN ('failed', 'cancelled')
UNION
SELECT NULL, 2, next_offset FROM partition_checkpoints WHERE log_partition = :partition
ORDER BY 2, 3
