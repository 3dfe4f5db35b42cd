# Takes a scanned invoice by webhook, keeps it, hands it to the accounting system and mails it, byte for byte.
#
#   export MULLIGAN_SECRET_INVOICE_HOOK=…
#   mulligan deploy examples/invoice-inbox.yaml
#   curl http://127.0.0.1:8400/hooks/invoice-inbox/scan -H "Authorization: Bearer $MULLIGAN_SECRET_INVOICE_HOOK" \
#     -F supplier=ACME -F invoice=@invoice.pdf
name: invoice-inbox
vars:
  accounting: https://accounting.example
  smtp: smtp://mail.example:587
triggers:
  - {id: scan, type: webhook, secret: INVOICE_HOOK}
nodes:
  - id: keep
    nodeSlug: write-file
    # In a folder the file keeps its own name, with a number if that is taken.
    config: {path: invoices/, content: "${{ trigger.payload.body.invoice }}"}
  - id: book
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.accounting }}/documents
      form:
        supplier: ${{ trigger.payload.body.supplier }}
        document: ${{ trigger.payload.body.invoice }}
    idempotencyKey: invoice-${{ run.id }}
  - id: tell
    nodeSlug: send-email
    config:
      smtp: ${{ vars.smtp }}
      from: mulligan@shop.example
      to: accounts@shop.example
      subject: An invoice from ${{ trigger.payload.body.supplier }}
      text: It is kept as ${{ nodes.keep.path }}.
      attachData: ${{ trigger.payload.body.invoice }}
edges:
  - {from: keep, to: book}
  - {from: book, to: tell}
