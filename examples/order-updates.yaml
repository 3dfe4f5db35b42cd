# Writes each version of an order to a warehouse system, in the order in which the shop sent them. An order that
# is parked holds back only its own later versions, and the warehouse gets at most four requests at once.
#
#   export MULLIGAN_SECRET_SHOP_HOOK=…
#   mulligan deploy examples/order-updates.yaml
name: order-updates
label: ${{ trigger.payload.body.order }}
vars:
  warehouse: https://warehouse.example
triggers:
  - {id: changed, type: webhook, secret: SHOP_HOOK}
settings:
  sequential: ${{ trigger.payload.body.order }}
  concurrency: 4
nodes:
  - id: write
    nodeSlug: http-request
    config:
      method: PUT
      url: ${{ vars.warehouse }}/orders/${{ input.body.order }}
      body: ${{ input.body }}
    onError: break
