-- name: topic_news
SELECT data FROM events
WHERE stream = 'workflow:' || :workflow AND seq IN (
    SELECT seq FROM topic_news WHERE workflow = :workflow
    UNION ALL
    SELECT seq FROM deployments WHERE workflow = :workflow
)
ORDER BY seq
