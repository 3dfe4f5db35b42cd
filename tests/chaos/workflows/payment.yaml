# A step that runs once, and then one with a key.
name: payment
label: ${{ trigger.payload.body.order }}
vars: {far: FAR_SIDE}
settings: {maxConsecutiveErrors: 0}
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - id: charge
    nodeSlug: http-request
    config: &request
      method: POST
      url: ${{ vars.far }}/charge
      body: {order: "${{ trigger.payload.body.order }}", run: "${{ run.id }}"}
    # Stated, so that only the engine's own caution stands between a crash and a second charge.
    retry: &retry {maxAttempts: 50, backoffSeconds: 0.3, strategy: fixed}
  - id: receipt
    nodeSlug: http-request
    config: {<<: *request, url: "${{ vars.far }}/receipt"}
    idempotencyKey: receipt-${{ trigger.payload.body.order }}
    retry: *retry
edges: [{from: charge, to: receipt}]
