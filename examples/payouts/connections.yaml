# Where the bank is, and what it can take. Staging deploys a file of its own with the same name for its test
# bank, and the same workflows.
connections:
  bank:
    url: https://bank.example/api
    auth: {bearer: "${{ secrets.BANK }}"}
    rateLimit: {perSecond: 10}
    concurrency: 4
    probe: /health  # so no transfer is spent on finding out whether the bank is back
    maxHoldSeconds: 14400
