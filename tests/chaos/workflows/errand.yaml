# The child run: a timer, and then a step that runs once.
name: errand
label: ${{ trigger.payload.body.order }}
vars: {far: FAR_SIDE}
settings: {maxConsecutiveErrors: 0}
nodes:
  - {id: pause, nodeSlug: wait, config: {seconds: 0.2}}
  - id: deliver
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.far }}/deliver
      body: {order: "${{ trigger.payload.body.order }}", run: "${{ run.id }}"}
edges: [{from: pause, to: deliver}]
