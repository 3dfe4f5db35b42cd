name: kept-names
triggers:
  - {id: issue, type: webhook, secret: TRACKER_HOOK, keep: [key, X-Session-Id]}
nodes:
  - {id: a, nodeSlug: set, config: {value: 1}}
