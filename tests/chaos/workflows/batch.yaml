# A loop of steps that run once. Its tallies are the run's output.
name: batch
label: ${{ trigger.payload.body.order }}
vars: {far: FAR_SIDE}
settings: {maxConsecutiveErrors: 0}
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [0, 1, 2], concurrency: 2}}
  - id: line
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.far }}/line-${{ item }}
      body: {order: "${{ trigger.payload.body.order }}", run: "${{ run.id }}"}
    onError: ignore
  - {id: tallies, nodeSlug: set, config: {value: "${{ input }}"}}
edges:
  - {from: each, port: item, to: line}
  - {from: each, port: done, to: tallies}
