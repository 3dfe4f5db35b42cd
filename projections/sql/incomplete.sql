-- name: record_ids
SELECT id FROM incomplete WHERE id >= :prefix AND id < :beyond ORDER BY id LIMIT :limit

-- name: record_filter
[[AND i.id IN :ids]]
[[AND i.status IN :statuses]]
[[AND i.workflow = :workflow]]
[[AND i.run = :run]]
[[AND i.node = :node]]
[[AND i.error_kind = :kind]]
[[AND i.error_code = :code]]
[[AND i.error_cause = :cause]]
[[AND i.error_effect = :effect]]
[[AND i.parked_at >= :since]]
[[AND i.parked_at < :until]]
[[AND i.id IN (SELECT record FROM labels WHERE label = :label)]]
[[AND i.id IN (SELECT record FROM labels WHERE folded LIKE :pattern ESCAPE '\')]]

-- name: record_columns
-- No timer resumes a record while its run is stopped.
i.id, i.run, i.workflow, i.status, (SELECT status FROM runs WHERE id = i.run),
(SELECT attempts FROM steps WHERE run = i.run AND step = i.step),
(SELECT i.next_attempt_at FROM runs WHERE id = i.run AND status NOT IN ('failed', 'cancelled')),
i.created_at, i.parked_at, i.closed_at, i.error_cause, i.waits_for,
(SELECT max(seq) FROM events WHERE stream = i.run),
-- The item is the bundle's. It may have been corrected through another record, and the input with it.
(SELECT data FROM events WHERE stream = i.run AND seq = (
    SELECT seq FROM corrected_items c WHERE c.run = i.run AND c.bundle_order = i.bundle_order
        AND c.seq > i.parked_seq AND i.status IN ('unresolved', 'scheduled'))),
(SELECT data FROM events WHERE stream = i.run AND seq = (
    SELECT input_seq FROM steps WHERE run = i.run AND step = i.step
        AND input_seq > i.parked_seq AND i.status IN ('unresolved', 'scheduled'))),
(SELECT data FROM events WHERE stream = i.run AND seq = i.parked_seq),
(SELECT data FROM events WHERE stream = i.run AND seq = i.closed_seq),
(SELECT data FROM events WHERE stream = i.run AND seq = (
    SELECT resumed_seq FROM passes WHERE run = i.run AND pass = i.ordered_pass AND i.closed_seq IS NOT NULL))

-- name: records_in_bundle_order
SELECT {record_columns}, i.run_created_at, i.run, i.bundle_order, i.step
FROM (
    SELECT i.*, r.created_at AS run_created_at FROM incomplete i JOIN runs r ON r.id = i.run
    WHERE TRUE {record_filter}
        [[AND (r.created_at, i.run, i.bundle_order, i.step) > (:last_at, :last_run, :last_bundle, :last_step)]]
    ORDER BY r.created_at, i.run, i.bundle_order, i.step LIMIT :limit
) i
ORDER BY i.run_created_at, i.run, i.bundle_order, i.step

-- name: newest_records
SELECT {record_columns}, i.created_at, i.run, i.bundle_order, i.step
FROM (
    SELECT * FROM incomplete i WHERE TRUE {record_filter}
        [[AND (i.created_at, i.run, i.bundle_order, i.step) < (:last_at, :last_run, :last_bundle, :last_step)]]
    ORDER BY i.created_at DESC, i.run DESC, i.bundle_order DESC, i.step DESC LIMIT :limit
) i
ORDER BY i.created_at DESC, i.run DESC, i.bundle_order DESC, i.step DESC

-- name: record_statuses
SELECT id, status FROM incomplete WHERE id IN :ids

-- name: record_seqs
SELECT i.id, (SELECT max(seq) FROM events WHERE stream = i.run) FROM incomplete i WHERE TRUE {record_filter}

-- name: record_revisions
SELECT min(r.id) FROM incomplete i JOIN runs r ON r.id = i.run WHERE TRUE {record_filter}
GROUP BY r.revision, r.deployed, r.finished_at IS NULL

-- name: open_places
SELECT i.id, i.run, (SELECT bundle FROM steps WHERE run = i.run AND step = i.step), i.parked_seq
FROM incomplete i WHERE i.run IN :runs AND i.status IN ('unresolved', 'scheduled', 'running') ORDER BY i.parked_seq

-- name: record_counts
SELECT i.workflow, i.status, count(*) FROM incomplete i WHERE TRUE {record_filter}
GROUP BY i.workflow, i.status ORDER BY i.workflow, i.status

-- name: record_groups
SELECT i.error_cause, i.workflow, i.node, i.error_kind, i.error_code,
    min(i.error_message), max(i.error_message), min(i.error_answer), max(i.error_answer),
    count(*), count(DISTINCT i.run), count(*) FILTER (WHERE i.needs_force), min(i.created_at), max(i.parked_at)
FROM incomplete i WHERE TRUE {record_filter}
GROUP BY i.error_cause, i.workflow, i.node, i.error_kind, i.error_code
ORDER BY count(*) DESC, i.workflow, i.node, i.error_kind, i.error_code, i.error_cause

-- name: record_orders
-- Each with the event that began its pass. A superseded record was closed by reopening a step before it.
SELECT e.data, (SELECT data FROM events WHERE stream = :run AND seq = (
    SELECT resumed_seq FROM passes WHERE run = :run AND resumed_seq < e.seq ORDER BY pass DESC LIMIT 1))
FROM events e WHERE e.stream = :run AND e.seq IN (
    SELECT seq FROM events WHERE {early_event} AND step = :step AND type IN ('StepReopened', 'OutputSupplied')
    UNION ALL
    SELECT seq FROM events WHERE {late_event} AND step = :step AND type IN ('StepReopened', 'OutputSupplied')
    UNION ALL
    SELECT (SELECT seq FROM events WHERE stream = :run AND seq > i.closed_seq AND type = 'StepReopened' ORDER BY seq LIMIT 1)
    FROM incomplete i WHERE i.id = :record AND i.status = 'discarded' AND i.ordered_pass IS NOT NULL
)
ORDER BY e.seq
