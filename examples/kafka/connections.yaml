# The cluster that large-orders.yaml reads and writes. With a login it is reached over TLS.
connections:
  events:
    url: kafka://kafka.example:9093
    auth:
      basic: {username: mulligan, password: "${{ secrets.KAFKA }}"}
