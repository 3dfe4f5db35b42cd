-- name: state_entries
SELECT s.name, e.data FROM state s JOIN events e ON e.stream = 'workflow:' || s.workflow AND e.seq = s.written_seq
WHERE s.workflow = :workflow ORDER BY s.name

-- name: state_changes
SELECT c.at, e.data FROM state_changes c
JOIN events e ON e.stream = 'workflow:' || c.workflow AND e.seq = c.seq
WHERE c.workflow = :workflow ORDER BY c.seq DESC LIMIT :limit
