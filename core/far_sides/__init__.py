"""The rules for what steps call: outages, holds, paces and the limits of connections.

One stream has what all engines must agree on (`state`, `decide`). Each engine also keeps its own `traffic`,
which sees every attempt and so acts at once: it holds nodes (`watch`) and gives out turns (`line`). It
reports its decisions to the stream, and takes over those of the others from there.
"""
