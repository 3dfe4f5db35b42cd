# Mails a link to whoever approves refunds, and waits two days for the answer. The refund is paid, declined or
# escalated: exactly one of the three.
#
#   export MULLIGAN_PUBLIC_URL=https://mulligan.example
#   mulligan deploy examples/refund-approval.yaml
#   mulligan run refund-approval --input '{"order": "A-1001", "cents": 1250}' --detach
#   mulligan signal RUN approval --choice pay      # or the link, or the console
name: refund-approval
label: ${{ input.order }}
vars:
  payments: https://payments.example
  smtp: smtp://mail.example
nodes:
  - id: ask
    nodeSlug: send-email
    config:
      smtp: ${{ vars.smtp }}
      from: refunds@shop.example
      to: approvals@shop.example
      subject: Refund for ${{ input.order }}
      text: "Pay or decline it here: ${{ signal_url('approval') }}"
  - id: answer
    nodeSlug: wait-for-signal
    config:
      name: approval
      prompt: Refund ${{ trigger.payload.cents / 100 }} EUR for order ${{ trigger.payload.order }}?
      choices: [pay, decline]
      maxWaitSeconds: 172800
  - id: pay
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.payments }}/refunds", body: "${{ trigger.payload }}"}
  - id: escalate
    nodeSlug: send-email
    config:
      smtp: ${{ vars.smtp }}
      from: refunds@shop.example
      to: finance@shop.example
      subject: No answer on the refund for ${{ trigger.payload.order }}
      text: Nobody has answered in two days, and nothing has been paid.
edges:
  - {from: ask, to: answer}
  - {from: answer, port: pay, to: pay}
  - {from: answer, port: timeout, to: escalate}
