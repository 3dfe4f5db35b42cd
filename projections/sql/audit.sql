-- name: last_place
SELECT log_partition, log_offset FROM events WHERE stream = :stream ORDER BY seq DESC LIMIT 1

-- name: first_event_from
SELECT stream, seq, log_offset FROM events WHERE log_partition = :partition AND log_offset >= :offset
ORDER BY log_offset LIMIT 1

-- name: miscounted_endings
-- One statement, so that both tables are seen at the same checkpoint.
SELECT workflow, node FROM (
    SELECT workflow, node, day, outcome, attempts FROM endings
    UNION ALL
    SELECT workflow, node, at / 86400000000,
        CASE type
            WHEN 'AttemptSucceeded' THEN 'succeeded'
            WHEN 'AttemptFailed' THEN 'failed'
            WHEN 'AttemptTimedOut' THEN 'timed-out'
            WHEN 'AttemptLost' THEN 'lost'
            ELSE 'cancelled'
        END,
        -count(*)
    FROM events
    WHERE type IN ('AttemptSucceeded', 'AttemptFailed', 'AttemptTimedOut', 'AttemptLost', 'AttemptCancelled')
    GROUP BY 1, 2, 3, 4
) both_counts
GROUP BY workflow, node, day, outcome HAVING sum(attempts) <> 0 LIMIT 20
