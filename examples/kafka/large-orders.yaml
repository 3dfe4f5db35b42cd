# Reads every order from one topic, and writes the large ones to another for review.
#
#   export MULLIGAN_SECRET_KAFKA=…
#   mulligan deploy examples/kafka/connections.yaml examples/kafka/large-orders.yaml
#   mulligan serve
name: large-orders
label: "${{ trigger.payload.key }}"
vars:
  fromCents: 100000
triggers:
  - {id: placed, type: kafka, connection: events, topic: orders.placed}
nodes:
  - id: large
    nodeSlug: check
    config:
      # A tombstone has the value null.
      condition: "${{ input.value != null and input.value.cents >= vars.fromCents }}"
  - id: review
    nodeSlug: kafka-publish
    connection: events
    config:
      topic: orders.review
      key: "${{ trigger.payload.key }}"
      value:
        order: "${{ trigger.payload.key }}"
        cents: "${{ trigger.payload.value.cents }}"
      headers: {source-offset: "${{ trigger.payload.offset }}"}
    onError: break
edges:
  - {from: large, port: match, to: review}
