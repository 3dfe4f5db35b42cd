"""Takes webhooks: their route, how a request becomes a payload, and its firing."""
