-- name: waits
SELECT s.run, s.step, s.due_at, r.workflow, e.at, e.data, (SELECT max(seq) FROM events WHERE stream = s.run)
FROM steps s JOIN runs r ON r.id = s.run JOIN events e ON e.stream = s.run AND e.seq = s.last_seq
WHERE s.state = 'waiting' AND s.signal IS NOT NULL
    [[AND s.run = :run]]
    [[AND s.step = :step]]
    [[AND r.workflow = :workflow]]
    [[AND s.signal = :signal]]
    [[AND (s.due_at, s.run, s.step) > (:last_due_at, :last_run, :last_step)]]
ORDER BY s.due_at, s.run, s.step LIMIT :limit

-- name: signals_of_runs
SELECT run, signal, count(*), min(due_at) FROM steps
WHERE run IN :ids AND state = 'waiting' AND signal IS NOT NULL
GROUP BY run, signal ORDER BY run, signal
