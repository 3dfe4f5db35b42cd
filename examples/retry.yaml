# Reads exchange rates from a service that is sometimes down.
#
#   mulligan practice    # in another terminal
#   mulligan run examples/retry.yaml
name: exchange-rates
vars:
  service: http://127.0.0.1:8080
nodes:
  - id: fetch
    nodeSlug: http-request
    config:
      url: ${{ vars.service }}/rates
    # Waits 0.5 s, 1 s and 2 s between attempts, or longer if the service sends Retry-After.
    retry: {maxAttempts: 4, backoffSeconds: 0.5, strategy: exponential}
    timeoutSeconds: 5
  - id: dollar
    nodeSlug: set
    config:
      value: ${{ input.body.USD }}
edges:
  - {from: fetch, to: dollar}
