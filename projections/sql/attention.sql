-- name: position
SELECT CAST(coalesce(sum(next_offset), 0) AS BIGINT) FROM partition_checkpoints

-- name: backlog
SELECT
    (SELECT count(*) FROM incomplete WHERE status IN ('unresolved', 'scheduled', 'running')),
    (SELECT CAST(coalesce(sum(firings), 0) AS BIGINT) FROM missed WHERE status = 'missed'),
    (SELECT count(*) FROM outages o WHERE {outage_is_open}),
    (SELECT count(*) FROM operator_holds WHERE placed_seq IS NOT NULL),
    (SELECT count(*) FROM steps WHERE state = 'waiting' AND signal IS NOT NULL)

-- name: handled_step
run = r.id AND state IN ('routed', 'committed', 'ignored', 'substituted', 'discarded') AND error_seq IS NOT NULL

-- name: trouble_seq
-- The event with the failure that explains run `r`. A resume may have dropped the steps that came before it.
coalesce(
    CASE WHEN r.status = 'failed' THEN r.finished_seq END,
    (SELECT min(parked_seq) FROM incomplete WHERE run = r.id AND status IN ('unresolved', 'scheduled', 'running')),
    (SELECT error_seq FROM steps WHERE {handled_step} AND last_seq > r.redone_seq ORDER BY step LIMIT 1),
    (SELECT error_seq FROM steps WHERE {handled_step} ORDER BY step LIMIT 1))

-- name: run_groups
-- The newest run's id is the rest of the greatest text that begins with a time of 19 digits.
WITH met AS MATERIALIZED (
    SELECT r.id, r.workflow, r.finished_at, r.inconsistent, {trouble_seq} AS seq
    FROM runs r WHERE (r.status = 'failed' OR r.handled_errors > 0) {run_filter}
), alike AS MATERIALIZED (
    SELECT e.error_cause, met.workflow, e.node, e.error_kind, e.error_code,
        min(e.error_message) AS least_message, max(e.error_message) AS greatest_message,
        min(e.error_answer) AS least_answer, max(e.error_answer) AS greatest_answer,
        count(*) AS runs, count(*) FILTER (WHERE met.inconsistent) AS inconsistent, max(met.finished_at) AS last_at,
        substr(max(CAST(met.finished_at + 1000000000000000000 AS TEXT) || met.id), 20) AS newest
    FROM met JOIN events e ON e.stream = met.id AND e.seq = met.seq
    WHERE e.error_cause IS NOT NULL
    GROUP BY e.error_cause, met.workflow, e.node, e.error_kind, e.error_code
)
SELECT alike.*, (SELECT label FROM runs WHERE id = alike.newest) FROM alike
ORDER BY row_number() OVER (PARTITION BY workflow ORDER BY runs DESC, last_at DESC), last_at DESC, error_cause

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
SELECT r.id, (SELECT data FROM events WHERE stream = r.id AND seq = {trouble_seq})
FROM runs r WHERE r.id IN :ids

-- name: waiting_records
SELECT count(*) FROM incomplete i WHERE TRUE {record_filter}
    AND (SELECT status FROM runs WHERE id = i.run) IN ('failed', 'cancelled')
    AND (SELECT phase FROM steps WHERE run = i.run AND step = i.step) = 'main'

-- name: missed_groups
SELECT workflow, reason, CAST(sum(firings) AS BIGINT), min(scheduled_at), max(through)
FROM missed WHERE TRUE {missed_filter} GROUP BY workflow, reason ORDER BY workflow, reason
