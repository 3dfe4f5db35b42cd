"""The nodes that speak HTTP, and the client that they share."""
