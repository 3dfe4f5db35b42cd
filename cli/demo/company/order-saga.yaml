name: order-saga
label: ${{ trigger.payload.body.order }}
vars: {services: "http://127.0.0.1:8080"}
triggers:
  - {id: checkout, type: webhook, public: true}
nodes:
  - id: charge
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.services }}/payments", body: "${{ input.body }}"}
    idempotencyKey: charge-${{ trigger.payload.body.order }}
    undo:
      nodeSlug: http-request
      config: {method: DELETE, url: "${{ vars.services }}/payments/${{ input.body.id }}"}
  - id: reserve-stock
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.services }}/reservations", body: "${{ trigger.payload.body }}"}
    idempotencyKey: reserve-${{ trigger.payload.body.order }}
    undo:
      nodeSlug: http-request
      config: {method: DELETE, url: "${{ vars.services }}/reservations/${{ input.body.id }}"}
  - id: book-carrier
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.services }}/shipments", body: "${{ trigger.payload.body }}"}
    idempotencyKey: ship-${{ trigger.payload.body.order }}
    retry: {maxAttempts: 3, backoffSeconds: 0.1}
edges:
  - {from: charge, to: reserve-stock}
  - {from: reserve-stock, to: book-carrier}
