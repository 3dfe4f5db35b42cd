# An order in three services. If one step fails, those before it are undone, newest first. If all succeed, the
# payment is captured. Every request has a key, so that a retry or a crash never repeats its effect.
#
#   mulligan practice    # in another terminal; it cannot ship the order A-1002
#   mulligan run examples/saga.yaml --input '{"order": "A-1001", "sku": "TEA-1", "cents": 1250}'
name: order-saga
label: ${{ trigger.payload.order }}
vars:
  service: http://127.0.0.1:8080
nodes:
  - id: pay
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.service }}/payments
      body: {order: "${{ trigger.payload.order }}", cents: "${{ trigger.payload.cents }}"}
    idempotencyKey: pay-${{ trigger.payload.order }}
    # The input of an undo or a confirm is the output of its step.
    undo:
      nodeSlug: http-request
      config: {method: POST, url: "${{ vars.service }}/refunds", body: {payment: "${{ input.body.id }}"}}
      idempotencyKey: refund-${{ input.body.id }}
    confirm:
      nodeSlug: http-request
      config: {method: POST, url: "${{ vars.service }}/captures", body: {payment: "${{ input.body.id }}"}}
      idempotencyKey: capture-${{ input.body.id }}

  - id: reserve
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.service }}/reservations
      body: {order: "${{ trigger.payload.order }}", sku: "${{ trigger.payload.sku }}"}
    idempotencyKey: reserve-${{ trigger.payload.order }}
    undo:
      nodeSlug: http-request
      config: {method: POST, url: "${{ vars.service }}/releases", body: {reservation: "${{ input.body.id }}"}}
      idempotencyKey: release-${{ input.body.id }}

  - id: ship
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.service }}/shipments
      body: {order: "${{ trigger.payload.order }}"}
    idempotencyKey: ship-${{ trigger.payload.order }}
edges:
  - {from: pay, to: reserve}
  - {from: reserve, to: ship}
