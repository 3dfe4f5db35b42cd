name: order-sync
vars:
  shop: https://shop.example
  erp: https://erp.example
triggers:
  - {id: often, type: schedule, cron: "*/15 * * * *"}
settings: {sequential: true}
nodes:
  - id: pages
    nodeSlug: paginate
    config:
      url: ${{ vars.shop }}/orders
      query: {since: "${{ run.lastSucceededAt }}"}  # null at first, and then left out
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
  - id: book
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.erp }}/bookings", body: "${{ item }}"}
    idempotencyKey: order-${{ item.number }}
    retry: {maxAttempts: 4, backoffSeconds: 0.25}
    # After a longer outage the order is tried again every quarter of an hour. Later runs wait for it.
    onError: {directive: break, autoComplete: {attempts: 8}}
edges:
  - {from: pages, port: item, to: orders}
  - {from: orders, port: item, to: book}
