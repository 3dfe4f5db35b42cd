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
[[AND i.error_effect = :effect]]
[[AND i.parked_at >= :since]]
[[AND i.parked_at < :until]]
[[AND i.id IN (SELECT record FROM labels WHERE label = :label)]]
[[AND i.id IN (SELECT record FROM labels WHERE folded LIKE :pattern ESCAPE '\')]]

-- name: record_columns
i.id, i.run, i.workflow, i.status, (SELECT status FROM runs WHERE id = i.run),
(SELECT attempts FROM steps WHERE run = i.run AND step = i.step),
i.next_attempt_at, i.created_at, i.parked_at, i.closed_at,
(SELECT data FROM events WHERE stream = i.run AND seq = i.parked_seq)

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

-- name: record_counts
SELECT i.workflow, i.status, count(*) FROM incomplete i WHERE TRUE {record_filter}
GROUP BY i.workflow, i.status ORDER BY i.workflow, i.status

-- name: record_groups
SELECT i.workflow, i.node, i.error_kind, i.error_code, min(i.error_message), count(*), count(DISTINCT i.run),
    count(*) FILTER (WHERE i.needs_force), min(i.created_at), max(i.parked_at)
FROM incomplete i WHERE TRUE {record_filter}
GROUP BY i.workflow, i.node, i.error_kind, i.error_code
ORDER BY count(*) DESC, i.workflow, i.node, i.error_kind, i.error_code
