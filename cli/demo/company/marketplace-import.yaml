name: marketplace-import
vars: {services: "http://127.0.0.1:8080"}
triggers:
  - {id: nightly, type: schedule, cron: "0 2 * * *"}
nodes:
  - id: fetch-orders
    nodeSlug: http-request
    config: {url: "${{ vars.services }}/marketplace/orders"}
    retry: {maxAttempts: 4, backoffSeconds: 0.2}
  - id: live-rates
    nodeSlug: http-request
    config: {url: "${{ vars.services }}/rates"}
    retry: {maxAttempts: 1}
    timeoutSeconds: 1
    onError: route
  - id: saved-rates
    nodeSlug: resume
    config: {output: {body: {USD: 1.1}}}
  - id: each-order
    nodeSlug: for-each
    config: {items: "${{ nodes['fetch-orders'].body }}", label: "${{ item.order }}", concurrency: 6}
  - id: book
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.services }}/bookings", body: "${{ item }}"}
    idempotencyKey: ${{ item.order }}
    retry: {maxAttempts: 3, backoffSeconds: 0.1}
    onError: break
  # The invoicing service takes no idempotency key, so this step runs once.
  - id: invoice
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.services }}/invoices
      body: {order: "${{ item.order }}", euros: "${{ item.euros }}", rate: "${{ nodes['live-rates'].body.USD }}"}
    timeoutSeconds: 2
    onError: break
  - id: report
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.services }}/chat", body: {text: "${{ input.succeeded }} orders imported"}}
edges:
  - {from: fetch-orders, to: live-rates}
  - {from: live-rates, port: error, to: saved-rates}
  - {from: live-rates, to: each-order}
  - {from: each-order, port: item, to: book}
  - {from: book, to: invoice}
  - {from: each-order, port: done, to: report}
