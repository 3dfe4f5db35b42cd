"""A resume reopens some steps and takes back all that they caused. The run then goes on by its usual rules.

Only the run's own state can be taken back, not what a far side has seen. So work that has been undone is done
again, work that stands keeps its place in the ledger, and work that must happen once is repeated only with
force. The other answer to a failure is to discard it. That gives its bundle up: what is undone there stays
undone, and nothing may go on from it.

Resumes differ only in who names the steps: an operator by their run (`runs`) or their records (`records`), or
a timer or a parent (`automatic`). Each works out its `scope`, passes the `guards`, and is recorded by
`reopening`, with an operator's `corrections` and what new `items` change. `moves` applies its events, and
`given_up` says what a discard leaves of a bundle.
"""
