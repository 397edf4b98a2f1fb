"""A cluster on many machines, run from the operator's over SSH.

    operator: operations ── remote ── ssh ── agent (on the host) ── daemons

`hosts` reads the plan from `cluster.yaml`, and `release` packs the running Howdah for the hosts.
"""
