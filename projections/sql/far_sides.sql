-- name: last_success
SELECT max(at) FROM successes WHERE far_side = :far_side

-- name: parked_by_outage
SELECT i.run, i.step, i.parked_seq FROM incomplete i
JOIN steps s ON s.run = i.run AND s.step = i.step
LEFT JOIN corrected_items c ON c.run = i.run AND c.bundle_order = i.bundle_order
WHERE i.status IN ('unresolved', 'scheduled') AND i.waits_for = :far_side AND i.workflow = :workflow
    AND i.node = :node AND s.phase = :phase AND i.parked_at >= :since AND coalesce(c.seq, 0) < i.parked_seq
ORDER BY i.created_at, i.step

-- name: called_origins
SELECT far_side FROM (
    SELECT far_side, at FROM successes
    UNION ALL SELECT far_side, began_at FROM outages
    UNION ALL SELECT far_side, since FROM held_steps WHERE why IS NOT NULL
    UNION ALL SELECT far_side, 9000000000000000000 FROM connections
) known
WHERE TRUE [[AND far_side = :far_side]]
GROUP BY far_side ORDER BY max(at) DESC, far_side LIMIT :limit

-- name: far_sides_seq
(SELECT coalesce(max(seq), 0) FROM events WHERE stream = 'far-sides:all')

-- name: connections
SELECT (SELECT data FROM events WHERE stream = 'far-sides:all' AND seq = deployed_seq)
FROM connections WHERE TRUE [[AND name = :name]] ORDER BY name

-- name: connection_names
SELECT name FROM connections ORDER BY name

-- name: connection_revisions
SELECT revision, at, actor, reason FROM connection_revisions WHERE name = :name ORDER BY seq DESC

-- name: paces
SELECT name, per_second, slowed_at, paused_until FROM paces WHERE paused_until > :paused_after

-- name: operator_holds
SELECT (SELECT data FROM events WHERE stream = 'far-sides:all' AND seq = placed_seq)
FROM operator_holds WHERE placed_seq IS NOT NULL ORDER BY name

-- name: outage_ids
SELECT id FROM outages WHERE id >= :prefix AND id < :beyond ORDER BY id LIMIT :limit

-- name: outage_is_open
-- Only an engine records the end, and none may be running when it is due.
(o.ended IS NULL AND o.ends_at > :now)

-- name: outages
SELECT o.id, o.far_side, o.began_at, o.ends_at, o.is_open,
    CASE WHEN o.is_open = 1 THEN
        (SELECT count(*) FROM held_steps WHERE far_side = o.far_side AND why = 'outage') ELSE 0 END,
    (SELECT count(*) FROM (
        SELECT DISTINCT run, step FROM outage_steps
        WHERE far_side = o.far_side AND at >= o.began_at AND at < o.ends_at) ever),
    {far_sides_seq}
FROM (
    SELECT * FROM (SELECT *, CASE WHEN {outage_is_open} THEN 1 ELSE 0 END AS is_open FROM outages o) o
    WHERE TRUE
        [[AND id IN :ids]]
        [[AND is_open IN :open]]
        [[AND (far_side = :far_side OR id IN (SELECT outage FROM outage_nodes WHERE connection = :far_side))]]
        [[AND id IN (SELECT outage FROM outage_nodes WHERE workflow = :workflow)]]
        [[AND (is_open = 1 OR ends_at >= :since)]]
        [[AND (is_open, began_at, id) < (:last_open, :last_at, :last_id)]]
    ORDER BY is_open DESC, began_at DESC, id DESC LIMIT :limit
) o
ORDER BY o.is_open DESC, o.began_at DESC, o.id DESC

-- name: outage_nodes
SELECT outage, workflow, node, phase, nullif(connection, ''), asks, held, since FROM outage_nodes
WHERE outage IN :ids ORDER BY outage, workflow, node, phase, connection, asks

-- name: open_outages
SELECT o.far_side, nullif(n.connection, ''), o.id, count(*) FILTER (WHERE n.held)
FROM outages o JOIN outage_nodes n ON n.outage = o.id WHERE {outage_is_open}
GROUP BY o.far_side, n.connection, o.id

-- name: held_groups
SELECT far_side, connection, why, workflow, node, count(*), count(DISTINCT run), min(run), min(since)
FROM held_steps WHERE why IS NOT NULL
GROUP BY far_side, connection, why, workflow, node
ORDER BY count(*) DESC, far_side, coalesce(connection, ''), why, workflow, node

-- name: held_in_runs
-- A run also waits for what the runs below it wait for.
WITH RECURSIVE below (run, id) AS (
    SELECT id, id FROM runs WHERE id IN :ids
    UNION ALL SELECT below.run, r.id FROM below JOIN runs r ON r.parent = below.id WHERE r.finished_at IS NULL
)
SELECT below.run, h.far_side, h.connection, h.why, min(h.since), count(*)
FROM below JOIN held_steps h ON h.run = below.id WHERE h.why IS NOT NULL
GROUP BY below.run, h.far_side, h.connection, h.why
ORDER BY min(h.since), h.far_side, coalesce(h.connection, ''), h.why

-- name: runs_that_wait
WITH RECURSIVE above (id) AS (
    SELECT run FROM held_steps WHERE why IS NOT NULL
    UNION SELECT caller.id FROM above
        JOIN runs called ON called.id = above.id JOIN runs caller ON caller.id = called.parent
    WHERE caller.finished_at IS NULL
)
SELECT id FROM above
