-- name: checkpoints
SELECT log_partition, next_offset, commands_position, last_offset, last_digest FROM partition_checkpoints

-- name: begin_checkpoint
INSERT INTO partition_checkpoints (log_partition, next_offset, commands_position) VALUES (:partition, 0, 0)
ON CONFLICT DO NOTHING

-- name: move_checkpoint
UPDATE partition_checkpoints SET next_offset = :next_offset
    [[, commands_position = :commands_position]]
    [[, last_offset = :last_offset, last_digest = :last_digest]]
WHERE log_partition = :partition AND next_offset = :expected
RETURNING next_offset

-- name: unresolve_records
UPDATE incomplete SET status = 'unresolved', next_attempt_at = NULL
WHERE id IN :ids AND status IN ('scheduled', 'running')

-- name: mark_undone
-- A step with a later event has been reopened since.
UPDATE steps SET state = 'undone'
WHERE run = :run AND step IN (
    SELECT target.step
    FROM steps undo
    JOIN steps target ON target.run = undo.run AND target.step = undo.target
    WHERE undo.run = :run AND undo.step IN :steps AND target.last_seq < undo.last_seq
)
