name: nightly-orders
vars:
  shop: http://127.0.0.1:8080
nodes:
  - id: fetch-orders
    nodeSlug: http-request
    config: {url: "${{ vars.shop }}/orders"}
    retry: {maxAttempts: 4, backoffSeconds: 0.3, strategy: exponential}

  - id: live-rates
    nodeSlug: http-request
    config: {url: "${{ vars.shop }}/rates"}
    retry: {maxAttempts: 1}
    timeoutSeconds: 1
    onError: route
  - id: saved-rates
    nodeSlug: resume
    config: {output: {body: {USD: 1.1}}}

  - id: each-order
    nodeSlug: for-each
    config:
      items: ${{ nodes['fetch-orders'].body }}
      label: ${{ item.order }}
      waitForParked: true
  - id: book
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.shop }}/bookings
      body:
        order: ${{ item.order }}
        postcode: ${{ item.postcode }}
        euros: ${{ item.euros }}
        rate: ${{ nodes['live-rates'].body.USD }}
    idempotencyKey: ${{ item.order }}
    onError: break
  - id: report
    nodeSlug: set
    config: {value: "${{ input.succeeded }} of ${{ input.total }} orders booked"}
edges:
  - {from: fetch-orders, to: live-rates}
  - {from: live-rates, port: error, to: saved-rates}
  - {from: live-rates, to: each-order}
  - {from: each-order, port: item, to: book}
  - {from: each-order, port: done, to: report}
