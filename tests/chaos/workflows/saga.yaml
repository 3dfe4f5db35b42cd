# A reservation that is confirmed if the shipment goes out, and undone if it is refused or in doubt.
name: saga
label: ${{ trigger.payload.body.order }}
vars: {far: FAR_SIDE}
settings: {maxConsecutiveErrors: 0}
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - id: reserve
    nodeSlug: http-request
    config: &request
      method: POST
      url: ${{ vars.far }}/reserve
      body: {order: "${{ trigger.payload.body.order }}", run: "${{ run.id }}"}
    idempotencyKey: reserve-${{ trigger.payload.body.order }}
    retry: &retry {maxAttempts: 50, backoffSeconds: 0.3, strategy: fixed}
    undo:
      nodeSlug: http-request
      config: {<<: *request, url: "${{ vars.far }}/release"}
      idempotencyKey: release-${{ trigger.payload.body.order }}
      retry: *retry
    confirm:
      nodeSlug: http-request
      config: {<<: *request, url: "${{ vars.far }}/confirm"}
      idempotencyKey: confirm-${{ trigger.payload.body.order }}
      retry: *retry
  - id: ship
    nodeSlug: http-request
    config: {<<: *request, url: "${{ vars.far }}/ship"}
edges: [{from: reserve, to: ship}]
