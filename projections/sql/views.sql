-- For BI tools; docs/reference/projections.md describes the columns. TIME_OF makes each database's own kind of time.

CREATE VIEW run_facts AS
SELECT r.id AS run, r.workflow, r.revision, r.status, r.label, r.trigger_id, r.deployed, r.parent,
    r.retry_of, r.passes, r.handled_errors,
    (SELECT count(*) FROM incomplete i
        WHERE i.run = r.id AND i.status IN ('unresolved', 'scheduled', 'running')) AS incomplete,
    TIME_OF(r.scheduled_at) AS scheduled_at,
    TIME_OF(r.started_at) AS started_at,
    TIME_OF(r.finished_at) AS finished_at,
    CAST(r.finished_at - r.started_at AS DOUBLE PRECISION) / 1000000 AS duration_seconds,
    e.node AS error_node, e.error_kind, e.error_code, e.error_message
FROM runs r
LEFT JOIN events e ON e.stream = r.id AND e.seq = r.finished_seq;

CREATE VIEW attempt_facts AS
SELECT e.stream AS run, e.workflow, e.step, e.node, s.bundle, s.phase, e.attempt,
    CASE e.type
        WHEN 'AttemptSucceeded' THEN 'succeeded'
        WHEN 'AttemptFailed' THEN 'failed'
        WHEN 'AttemptTimedOut' THEN 'timed-out'
        WHEN 'AttemptLost' THEN 'lost'
        ELSE 'cancelled'
    END AS outcome,
    TIME_OF(e.at) AS finished_at,
    e.seconds AS duration_seconds, e.error_kind, e.error_code, e.error_message
FROM events e
JOIN steps s ON s.run = e.stream AND s.step = e.step
WHERE e.type IN ('AttemptSucceeded', 'AttemptFailed', 'AttemptTimedOut', 'AttemptLost', 'AttemptCancelled');

-- Not for users. Release 0.1.0 cannot drop a table that this depends on, so its `rebuild` stops, naming the view.
CREATE VIEW needs_a_newer_mulligan AS SELECT version FROM mulligan_layout;
