"""Workflows that wait for a signal, remember, or take turns."""

PUBLIC_URL = "https://mulligan.example/flows"

APPROVAL = """
nodes:
  - id: ask
    nodeSlug: wait-for-signal
    config:
      name: approval
      maxWaitSeconds: "${{ input.seconds | default(600) }}"
      choices: [approve, reject]
      prompt: "Refund ${{ input.order }}?"
  - {id: pay, nodeSlug: set, config: {value: "${{ input }}"}}
  - {id: decline, nodeSlug: set, config: {value: "${{ input }}"}}
  - {id: escalate, nodeSlug: set, config: {value: late}}
edges:
  - {from: ask, port: approve, to: pay}
  - {from: ask, port: reject, to: decline}
  - {from: ask, port: timeout, to: escalate}
"""

IN_A_LOOP = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [A, B], label: "${{ item }}", concurrency: AT_ONCE}}
  - {id: ask, nodeSlug: wait-for-signal, config: {name: packed, maxWaitSeconds: 600}}
edges: [{from: each, port: item, to: ask}]
"""

CURSOR = """
nodes:
  - {id: read, nodeSlug: set, config: {value: "${{ state.cursor | default(0) }}"}}
  - {id: pause, nodeSlug: wait-for-signal, config: {name: go, maxWaitSeconds: 600}}
  - {id: keep, nodeSlug: set-state, config: {values: {cursor: "${{ nodes.read + 1 }}"}}}
edges: [{from: read, to: pause}, {from: pause, to: keep}]
"""

BY_KEY = """
settings: {sequential: "${{ trigger.payload.order }}"}
nodes:
  - {id: pause, nodeSlug: wait-for-signal, config: {name: go, maxWaitSeconds: 600}}
  - {id: book, nodeSlug: set, config: {value: "${{ input.data | int }}"}, onError: break}
edges: [{from: pause, to: book}]
"""
