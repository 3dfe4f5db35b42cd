name: every-trigger
triggers:
  - {id: failed, type: run-ended, workflow: feed, status: [failed, warning]}
  - {id: paid, type: webhook, secret: SHOP_HOOK, mode: sync, description: From the shop.}
  - {id: nightly, type: schedule, cron: " 0  2 * * *", timezone: Europe/Berlin, overlap: queue, catchUp: all}
  - {id: gaps, type: run-missed, workflow: [feed, stock]}
  - {id: often, type: schedule, everySeconds: 5, overlap: allow, catchUp: latest}
  - {id: form, type: webhook, public: true}
  - {id: brisk, type: schedule, everySeconds: 0.50}
  - {id: ended, type: run-ended}
  - {id: stopped, type: workflow-deactivated}
nodes:
  - {id: a, nodeSlug: set, config: {value: 1}}
