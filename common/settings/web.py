"""The console, the REST APIs and metrics"""

from howdah.common.settings import kinds

WEB_ADDRESS = kinds.text(
    "dfs.namenode.http-address",
    "127.0.0.1:9870",
    "Where the `web` daemon serves the console and the REST APIs.",
)
YARN_WEB_ADDRESS = kinds.text(
    "yarn.resourcemanager.webapp.address",
    "127.0.0.1:8088",
    "A second port of the `web` daemon, for tools that look for YARN's. It serves the same.",
)
CERTIFICATE_FILE = kinds.text(
    "howdah.web.certificate",
    "",
    "A PEM file with the certificate chain and key that the `web` daemon presents. "
    "Empty means one from the cluster's own CA if `howdah.tls.enabled` is set, and else no TLS.",
)
SESSION_LIFETIME_S = kinds.duration(
    "howdah.web.session-lifetime", "12h", "How long a browser stays signed in to the console."
)
METRICS_PORTS = {
    role: kinds.port(
        f"howdah.metrics.port.{role}", 0, f"For the {role}'s `/metrics` and `/health`. 0 means any."
    )
    for role in (
        "namenode",
        "secondarynamenode",
        "datanode",
        "resourcemanager",
        "nodemanager",
        "web",
        "etcd",
    )
}
