# Slack's command `/stock SKU`. Slack waits three seconds, so the run answers first and asks the warehouse after.
#
#   export MULLIGAN_SECRET_SLACK_SIGNING=…
#   mulligan deploy examples/slash-command.yaml
#   mulligan serve
#
# Give the command the address https://YOUR-HOST/hooks/slash-command/stock.
name: slash-command
vars:
  warehouse: https://warehouse.example
triggers:
  - id: stock
    type: webhook
    sender: slack
    secret: SLACK_SIGNING
    mode: sync
    deliveryId: ${{ trigger.payload.body.trigger_id }}    # a command has no `event_id`
nodes:
  - id: acknowledge
    nodeSlug: respond
    config: {body: {text: "Looking up ${{ input.body.text }}…"}}
  - id: look-up
    nodeSlug: http-request
    config: {url: "${{ vars.warehouse }}/stock/${{ input.body.text }}"}
  - id: tell
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ trigger.payload.body.response_url }}
      body: {text: "${{ input.body.count }} in stock"}
edges:
  - {from: acknowledge, to: look-up}
  - {from: look-up, to: tell}
