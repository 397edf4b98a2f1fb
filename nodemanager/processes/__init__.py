"""How containers start, are measured and end.

    NodeManager ── warm parent ─┬─ keeper ── container ── whatever it starts
                                └─ keeper ── container

`launcher` and `memory` run in the NodeManager. `parent`, `keeper` and `program` run below it, and
import no gRPC, so that forking is safe.
"""
