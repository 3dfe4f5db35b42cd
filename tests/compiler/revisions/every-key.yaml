$schema: workflow.schema.json
name: every-key
description: Größe
label: "${{ trigger.payload.body.order }}"
vars: {shop: "http://shop.example", price: 19.9, large: 1.0e+22, note: "it's \"ü\" 😀"}
settings: {storeIncomplete: true, sequential: true, maxConsecutiveErrors: 0}
nodes:
  - id: each
    nodeSlug: for-each
    label: "${{ item.sku }}"
    config: {items: "${{ input.body.lines }}", concurrency: 2}
  - id: reserve
    description: Holds the stock.
    nodeSlug: http-request
    nodeVersion: 1
    config: {method: POST, url: "${{ vars.shop }}/holds", body: {name: Müller, share: 0.5}}
    idempotencyKey: "${{ item.sku }}"
    timeoutSeconds: 5
    rateLimit: {perSecond: 10}
    retry: {maxAttempts: 5, backoffSeconds: 2, strategy: linear, maxBackoffSeconds: 30.0, jitter: 0.20, retryOn: [timeout]}
    onError: {directive: break, autoComplete: {attempts: 2, intervalSeconds: 60, strategy: exponential}}
    undo: {nodeSlug: http-request, config: {method: DELETE, url: "${{ vars.shop }}/holds"}, retry: {maxAttempts: 2}}
    confirm: {nodeSlug: http-request, config: {method: POST, url: "${{ vars.shop }}/sales"}, repeatable: true}
  - id: rate
    nodeSlug: http-request
    config: {url: "${{ vars.shop }}/rate"}
    rateLimit: {perSecond: 0.50}
    onError: {directive: resume, output: {rate: 1}}
  - {id: both, nodeSlug: merge}
  - {id: save, nodeSlug: write-file, config: {path: a.txt, content: x, transactional: true}, onError: route}
  - {id: give-up, nodeSlug: commit}
  - {id: pasted, nodeSlug: "revenexx:http-request", config: {url: "${{ vars.shop }}"}, onError: fail}
  - {id: pick, nodeSlug: switch, config: {cases: {z: "${{ input }}", a: "${{ input }}"}}, onError: ignore}
edges:
  - {from: each, port: item, to: reserve}
  - {from: each, port: done, to: both}
  - {from: rate, to: both}
  - {from: both, to: save}
  - {from: save, port: error, to: give-up}
  - {from: save, to: pasted}
  - {from: pasted, to: pick}
