name: supplier-feed
vars: {services: "http://127.0.0.1:8080"}
triggers:
  - {id: nightly, type: schedule, cron: "0 2 * * *"}
nodes:
  - id: fetch-feed
    nodeSlug: http-request
    config: {url: "${{ vars.services }}/supplier/prices"}
    retry: {maxAttempts: 3, backoffSeconds: 0.15}
    onError: route
  - id: has-prices
    nodeSlug: check
    config: {condition: "${{ input.body | length > 0 }}"}
  - id: update-prices
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.services }}/shop/prices", body: "${{ input.body }}"}
  - id: tell-purchasing
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.services }}/chat", body: {text: "${{ error.message }}"}}
  - id: give-up
    nodeSlug: stop-and-error
    config: {code: NO_FEED, message: "The supplier's price list could not be fetched, so prices are a day old"}
edges:
  - {from: fetch-feed, to: has-prices}
  - {from: has-prices, port: match, to: update-prices}
  - {from: fetch-feed, port: error, to: tell-purchasing}
  - {from: tell-purchasing, to: give-up}
