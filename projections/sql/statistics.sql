-- name: event_filter
[[AND workflow = :workflow]] [[AND at >= :since]] [[AND at < :until]]

-- name: attempt_statistics
-- A percentile is the nearest rank: the shortest duration that so many of the attempts do not exceed.
SELECT workflow, node, count(*),
    count(*) FILTER (WHERE type = 'AttemptSucceeded'),
    count(*) FILTER (WHERE type = 'AttemptFailed'),
    count(*) FILTER (WHERE type = 'AttemptTimedOut'),
    count(*) FILTER (WHERE type = 'AttemptLost'),
    count(*) FILTER (WHERE type = 'AttemptCancelled'),
    min(seconds) FILTER (WHERE place * 100 >= attempts * 50),
    min(seconds) FILTER (WHERE place * 100 >= attempts * 95)
FROM (
    SELECT workflow, node, type, seconds,
        row_number() OVER (PARTITION BY workflow, node ORDER BY seconds) AS place,
        count(*) OVER (PARTITION BY workflow, node) AS attempts
    FROM events
    WHERE type IN ('AttemptSucceeded', 'AttemptFailed', 'AttemptTimedOut', 'AttemptLost', 'AttemptCancelled')
        {event_filter}
) ranked
GROUP BY workflow, node ORDER BY workflow, node

-- name: retry_statistics
-- A retry helped if the very next attempt succeeded.
SELECT workflow, node, count(*), count(*) FILTER (WHERE next_type = 'AttemptSucceeded' AND next_attempt = attempt + 1),
    sum(seconds)
FROM (
    SELECT workflow, node, type, at, attempt, seconds,
        lead(type) OVER following_events AS next_type, lead(attempt) OVER following_events AS next_attempt
    FROM events
    WHERE (type = 'RetryScheduled' OR type = 'AttemptSucceeded' AND attempt > 1)
        [[AND workflow = :workflow]] [[AND at >= :since]]
    WINDOW following_events AS (PARTITION BY stream, step ORDER BY seq)
) retries
WHERE type = 'RetryScheduled' [[AND at < :until]]
GROUP BY workflow, node

-- name: run_statistics
SELECT workflow, count(*),
    count(*) FILTER (WHERE status = 'succeeded'),
    count(*) FILTER (WHERE status = 'warning'),
    count(*) FILTER (WHERE status = 'failed'),
    count(*) FILTER (WHERE status = 'cancelled'),
    CAST(sum(handled_errors) AS BIGINT),
    min(duration) FILTER (WHERE place * 100 >= finished * 50),
    min(duration) FILTER (WHERE place * 100 >= finished * 95)
FROM (
    SELECT workflow, status, handled_errors, finished_at - started_at AS duration,
        row_number() OVER (PARTITION BY workflow ORDER BY finished_at - started_at NULLS LAST) AS place,
        count(finished_at) OVER (PARTITION BY workflow) AS finished
    FROM runs
    WHERE TRUE [[AND workflow = :workflow]] [[AND created_at >= :since]] [[AND created_at < :until]]
) ranked
GROUP BY workflow ORDER BY workflow

-- name: top_causes
SELECT workflow, node, error_kind, error_code,
    min(error_message), max(error_message), min(error_answer), max(error_answer),
    count(*), count(DISTINCT stream), max(at)
FROM events WHERE type IN ('AttemptFailed', 'AttemptTimedOut', 'AttemptLost') {event_filter}
GROUP BY error_cause, workflow, node, error_kind, error_code
ORDER BY count(*) DESC, workflow, node, error_kind, error_code, error_cause LIMIT :limit

-- name: attempt_counts
SELECT workflow, node, outcome, CAST(sum(attempts) AS BIGINT) FROM endings
WHERE TRUE [[AND workflow = :workflow]] [[AND day >= :day]]
GROUP BY workflow, node, outcome ORDER BY workflow, node, outcome
