# Books each payment that Stripe reports. A redelivery is the same run, so nothing is booked twice.
#
#   export MULLIGAN_SECRET_STRIPE_HOOK=whsec_…
#   mulligan deploy examples/shop-events.yaml
#   mulligan serve
#
# Give Stripe the address https://YOUR-HOST/hooks/shop-events/stripe.
name: shop-events
label: ${{ trigger.payload.body.type }} ${{ trigger.payload.body.id }}
vars:
  ledger: https://ledger.example
triggers:
  - {id: stripe, type: webhook, sender: stripe, secret: STRIPE_HOOK}
nodes:
  - id: paid
    nodeSlug: check
    config: {condition: "${{ input.body.type == 'payment_intent.succeeded' }}"}
  - id: book
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.ledger }}/payments
      body:
        payment: ${{ input.body.data.object.id }}
        cents: ${{ input.body.data.object.amount_received }}
    idempotencyKey: ${{ input.body.data.object.id }}
    onError: break
edges:
  - {from: paid, port: match, to: book}
