-- name: position
SELECT CAST(coalesce(sum(next_offset), 0) AS BIGINT) FROM partition_checkpoints

-- name: backlog
SELECT
    (SELECT count(*) FROM incomplete WHERE status IN ('unresolved', 'scheduled', 'running')),
    (SELECT CAST(coalesce(sum(firings), 0) AS BIGINT) FROM missed WHERE status = 'missed')

-- name: unanswered_failure
r.status <> 'succeeded' AND r.status = 'failed' AND r.created_at >= :since
    AND NOT EXISTS (SELECT 1 FROM runs retry WHERE retry.retry_of = r.id)

-- name: unanswered_failures
-- The inner limit bounds the sort, on a night when everything has failed.
SELECT id, (SELECT count(*) FROM runs r WHERE {unanswered_failure})
FROM (
    SELECT r.id, r.workflow, r.created_at FROM runs r WHERE {unanswered_failure} ORDER BY r.created_at DESC LIMIT 10000
) newest
ORDER BY row_number() OVER (PARTITION BY workflow ORDER BY created_at DESC), created_at DESC
LIMIT :limit

-- name: first_run_at
SELECT min(created_at) FROM runs

-- name: run_volume
-- Each part is answered by one index, so no row of a run that went well is visited.
SELECT (created_at - :since) / :width, 'all', count(*) FROM runs
WHERE created_at >= :since [[AND workflow = :workflow]] GROUP BY 1
UNION ALL
SELECT (created_at - :since) / :width, status, count(*) FROM runs
WHERE status <> 'succeeded' AND status IN ('queued', 'running', 'warning', 'failed', 'cancelled')
    AND created_at >= :since [[AND workflow || '' = :workflow]] GROUP BY 1, 2
UNION ALL
SELECT (created_at - :since) / :width, 'handled', count(*) FROM runs
WHERE handled_errors > 0 AND status || '' = 'succeeded'
    AND created_at >= :since [[AND workflow || '' = :workflow]] GROUP BY 1

-- name: troubles
-- For each run, the last failure of the first step that had one.
SELECT r.id, (
    SELECT data FROM events WHERE stream = r.id AND seq = coalesce(
        (SELECT parked_seq FROM incomplete WHERE run = r.id AND status = 'unresolved' LIMIT 1),
        (SELECT error_seq FROM steps WHERE run = r.id AND error_seq IS NOT NULL ORDER BY step LIMIT 1)))
FROM runs r WHERE r.id IN :ids

-- name: waiting_records
SELECT count(*) FROM incomplete i WHERE TRUE {record_filter}
    AND (SELECT status FROM runs WHERE id = i.run) IN ('failed', 'cancelled')
    AND (SELECT phase FROM steps WHERE run = i.run AND step = i.step) = 'main'

-- name: missed_groups
SELECT workflow, reason, CAST(sum(firings) AS BIGINT), count(*), min(scheduled_at), max(through)
FROM missed WHERE TRUE {missed_filter} GROUP BY workflow, reason ORDER BY workflow, reason

-- name: latest_runs
SELECT id, status, handled_errors, created_at FROM runs WHERE workflow = :workflow
ORDER BY created_at DESC, log_offset DESC, id DESC LIMIT :limit
