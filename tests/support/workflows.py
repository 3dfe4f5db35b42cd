"""Definitions that several tests deploy."""

HOOK = "triggers: [{id: in, type: webhook, public: true}]\n"
GUARDED = "triggers: [{id: in, type: webhook, secret: HOOK}]\n"
SYNC = "triggers: [{id: in, type: webhook, public: true, mode: sync}]\n"

ECHO = "nodes: [{id: echo, nodeSlug: set, config: {value: '${{ input }}'}}]\n"
SLEEP = "nodes: [{id: sleep, nodeSlug: wait, config: {seconds: 3600}}]\n"
STOP = "nodes: [{id: stop, nodeSlug: stop-and-error, config: {message: No stock, code: NO_STOCK}}]\n"

# One once-only request to `vars.url`, which names its run.
POST = """
nodes:
  - {id: post, nodeSlug: http-request,
     config: {method: POST, url: '${{ vars.url }}', body: {run: '${{ run.id }}'}}}
"""

# Parks each element of the input that is no number.
NUMBERS = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: '${{ input }}'}}
  - {id: read, nodeSlug: set, config: {value: '${{ item | int }}'}, onError: break}
edges: [{from: each, port: item, to: read}]
"""
