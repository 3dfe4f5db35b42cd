name: stock-sync
vars: {services: "http://127.0.0.1:8080"}
triggers:
  - {id: half-hourly, type: schedule, cron: "*/30 * * * *"}
nodes:
  - id: read-stock
    nodeSlug: http-request
    config: {url: "${{ vars.services }}/stock"}
  - id: update-shop
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.services }}/shop/stock", body: "${{ input.body }}"}
  - id: purge-cache
    nodeSlug: http-request
    config: {method: DELETE, url: "${{ vars.services }}/cache"}
    retry: {maxAttempts: 1}
    onError: ignore
edges:
  - {from: read-stock, to: update-shop}
  - {from: update-shop, to: purge-cache}
