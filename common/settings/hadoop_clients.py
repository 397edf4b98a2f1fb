"""Hadoop's own clients"""

from howdah.common.settings import kinds

NETWORKS = kinds.networks(
    "howdah.hadoop-clients.networks",
    "The networks from which a TLS cluster admits Hadoop's clients, which cannot speak its TLS. "
    "Their calls and data cross those networks in the clear.",
)
TRUST_USER_NAMES = kinds.flag(
    "howdah.hadoop-clients.trust-user-names",
    False,
    "Believe the user name that a Hadoop client without a token claims. Whoever can reach "
    "the port of `fs.defaultFS` can then act as anyone, the superuser included.",
)
