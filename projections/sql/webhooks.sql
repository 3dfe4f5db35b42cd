-- name: responses
SELECT stream, data FROM events WHERE stream IN :streams AND type = 'Responded'

-- name: add_refusals
-- A batch is sent again if its commit was in doubt, and `batch` then keeps it from counting twice.
INSERT INTO refusals AS old (workflow, trigger_id, cause, requests, first_at, last_at, batch)
VALUES (:workflow, :trigger, :cause, :requests, :first_at, :last_at, :batch)
ON CONFLICT (workflow, trigger_id, cause) DO UPDATE SET
    requests = excluded.requests + CASE WHEN old.last_at < :since THEN 0 ELSE old.requests END,
    first_at = CASE WHEN old.last_at < :since OR old.first_at > excluded.first_at
        THEN excluded.first_at ELSE old.first_at END,
    last_at = CASE WHEN old.last_at > excluded.last_at THEN old.last_at ELSE excluded.last_at END,
    batch = excluded.batch
WHERE old.batch <> excluded.batch

-- name: refusals
SELECT workflow, trigger_id, cause, requests, first_at, last_at FROM refusals
WHERE last_at >= :since [[AND workflow = :workflow]]
ORDER BY last_at DESC
