-- name: workflows
SELECT w.name, w.revision, w.active, w.consecutive_errors, w.last_succeeded_at, w.deployed_at,
    (SELECT max(seq) FROM events WHERE stream = 'workflow:' || w.name),
    (SELECT data FROM events WHERE stream = 'workflow:' || w.name AND seq = w.deactivated_seq),
    u.seq, u.at, u.actor, u.reason
FROM workflows w
LEFT JOIN deployments u ON u.workflow = w.name AND u.revision IS NULL
    AND u.seq = (SELECT max(seq) FROM deployments WHERE workflow = w.name)
WHERE w.revision IS NOT NULL [[AND w.name = :name]] ORDER BY w.name

-- name: workflow_names
-- Steps from one name to the next in the index, rather than reading every run.
WITH RECURSIVE names (name) AS (
    SELECT min(workflow) FROM runs
    UNION ALL
    SELECT (SELECT min(workflow) FROM runs WHERE workflow > name) FROM names WHERE name IS NOT NULL
)
SELECT name FROM names WHERE name IS NOT NULL
UNION SELECT name FROM workflows WHERE revision IS NOT NULL
ORDER BY 1

-- name: revision_ids
SELECT id FROM revisions WHERE id >= :prefix AND id < :beyond [[AND workflow = :workflow]] ORDER BY id LIMIT :limit

-- name: deployments
SELECT workflow, seq, revision, at, actor, reason FROM deployments WHERE TRUE
    [[AND workflow = :workflow]]
ORDER BY workflow, seq DESC

-- name: last_deployment
SELECT data FROM events
WHERE stream = 'workflow:' || :workflow AND seq = (
    SELECT max(seq) FROM deployments WHERE workflow = :workflow AND revision IS NOT NULL
        [[AND revision = :revision]]
        [[AND seq <= :through]]
)

-- name: watchers
SELECT workflow, seq, revision, at FROM deployments
WHERE workflow IN (SELECT workflow FROM revisions WHERE has_alerts)
UNION ALL SELECT NULL, log_partition, NULL, next_offset FROM partition_checkpoints
