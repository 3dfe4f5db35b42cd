name: one-of-each-trigger
triggers:
  - {id: hourly, type: schedule, cron: "0 * * * *"}
  - {id: paid, type: webhook, secret: SHOP_HOOK}
  - {id: failed, type: run-ended, status: failed}
nodes:
  - {id: a, nodeSlug: set, config: {value: 1}}
