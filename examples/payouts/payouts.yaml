# Pays suppliers through a bank that takes no idempotency key. While the bank is down the transfers wait. If one
# gets no clear answer, the workflow asks the bank about it, so each invoice is paid once.
#
#   export MULLIGAN_SECRET_BANK=… MULLIGAN_SECRET_PAGER_URL=…
#   mulligan deploy examples/payouts/*.yaml
#   mulligan serve    # in another terminal
#   mulligan run payouts --input '[{"invoice": "R-2041", "supplier": "S-7", "cents": 41000}]'
name: payouts
nodes:
  - id: each
    nodeSlug: for-each
    label: ${{ item.invoice }}
    config: {items: "${{ input }}", concurrency: 4}
  - id: transfer
    nodeSlug: http-request
    connection: bank
    config: {method: POST, url: /transfers, body: "${{ item }}"}
    reconcile:
      nodeSlug: http-request
      connection: bank
      config: {url: /transfers, query: {invoice: "${{ item.invoice }}"}}
      found: ${{ result.body | length > 0 }}
      output: ${{ result.body[0] }}
      afterSeconds: 30  # the bank lists a transfer within this time
    onError: break
edges:
  - {from: each, port: item, to: transfer}
