# Hands its order to a child run, which on Kafka is in another partition.
name: parent
label: ${{ trigger.payload.body.order }}
vars: {far: FAR_SIDE}
settings: {maxConsecutiveErrors: 0}
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - {id: call, nodeSlug: run-workflow, config: {name: errand, input: "${{ trigger.payload }}"}}
