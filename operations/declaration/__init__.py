"""How an operation is declared. Its route, its OpenAPI entry and both clients' method follow from that."""
