# Pages through a shop's new orders, and posts each to an ERP system that would book a repeat.
#
# None is skipped: the cursor is the shop's own time of the last order, and moves only when a run has succeeded.
# None is booked twice: each run reads some orders again, and `skip-seen` lets each number through once.
#
#   export MULLIGAN_SECRET_SHOP_CLIENT=…
#   mulligan deploy examples/order-sync.yaml
#   mulligan state order-sync
name: order-sync
vars:
  shop: https://shop.example
  erp: https://erp.example
triggers:
  - {id: often, type: schedule, cron: "*/15 * * * *"}
nodes:
  - id: pages  # oldest first, from `since` on
    nodeSlug: paginate
    config:
      url: ${{ vars.shop }}/orders
      query: {since: "${{ state.since | default(none) }}"}  # null at first, and then left out
      next: ${{ response.body.next | default(none) }}
      auth:
        oauth2:
          tokenUrl: ${{ vars.shop }}/token
          clientId: order-sync
          clientSecret: ${{ secrets.SHOP_CLIENT }}
          scope: orders.read
    rateLimit: {perSecond: 5}
    retry: {maxAttempts: 4, backoffSeconds: 0.25}
  - id: orders
    nodeSlug: for-each
    label: ${{ item.number }}
    config: {items: "${{ input.body.orders }}", concurrency: 4}
  - id: cursor  # in a loop, the last bundle's value counts
    nodeSlug: set-state
    config: {values: {since: "${{ item.at }}"}}
  - id: once
    nodeSlug: skip-seen
    config: {key: "${{ item.number }}", keepDays: 90}
  - id: book
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.erp }}/bookings", body: "${{ item }}"}
    onError: break  # the order is parked and keeps its key; the others go on
edges:
  - {from: pages, port: item, to: orders}
  - {from: orders, port: item, to: cursor}
  - {from: cursor, to: once}
  - {from: once, port: new, to: book}
