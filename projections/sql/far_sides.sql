-- name: last_success
SELECT max(at) FROM successes WHERE far_side = :far_side

-- name: parked_by_outage
SELECT i.run, i.step, i.parked_seq FROM incomplete i
JOIN steps s ON s.run = i.run AND s.step = i.step
LEFT JOIN corrected_items c ON c.run = i.run AND c.bundle_order = i.bundle_order
WHERE i.status IN ('unresolved', 'scheduled') AND i.waits_for = :far_side AND i.workflow = :workflow
    AND i.node = :node AND s.phase = :phase AND i.parked_at >= :since AND coalesce(c.seq, 0) < i.parked_seq
ORDER BY i.created_at, i.step
