-- For BI tools; docs/reference/projections.md describes the columns. TIME_OF makes each database's own kind of time.
-- THIS_INSTANT is the present, as the tables keep times.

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

CREATE VIEW outage_facts AS
SELECT o.id AS outage, o.far_side,
    TIME_OF(o.began_at) AS began_at,
    TIME_OF(o.ended_at) AS ended_at,
    CAST(o.ended_at - o.began_at AS DOUBLE PRECISION) / 1000000 AS duration_seconds,
    CASE
        WHEN o.ended_at IS NULL THEN NULL
        WHEN EXISTS (SELECT 1 FROM outage_nodes WHERE outage = o.id AND held) THEN 'no-traffic'
        ELSE 'recovered'
    END AS why,
    (SELECT count(DISTINCT workflow) FROM outage_nodes WHERE outage = o.id) AS workflows,
    CASE WHEN o.ended_at IS NULL THEN
        (SELECT count(*) FROM held_steps WHERE far_side = o.far_side AND why = 'outage') ELSE 0 END AS held,
    (SELECT count(*) FROM (
        SELECT DISTINCT run, step FROM outage_steps
        WHERE far_side = o.far_side AND at >= o.began_at AND at < o.ends_at) ever) AS held_in_all
FROM (SELECT *, CASE WHEN ended OR ends_at <= THIS_INSTANT THEN ends_at END AS ended_at FROM outages) o;

-- Not for users. Release 0.1.0 cannot drop a table that this depends on, so its `rebuild` stops, naming the view.
CREATE VIEW needs_a_newer_mulligan AS SELECT version FROM mulligan_layout;
