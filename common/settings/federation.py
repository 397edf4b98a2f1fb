"""Federation"""

from howdah.common.settings import kinds

#: The name service of `fs.defaultFS`, which holds whatever is under no mount point.
MAIN = "main"

NAME_SERVICES = kinds.mapping(
    "howdah.federation",
    {},
    "The further name services, each with the top-level folders that it holds and its "
    "NameNodes' addresses, as in `logs: {mounts: [/logs]}`.",
)
OWN_NAME_SERVICE = kinds.text(
    "dfs.nameservice.id",
    MAIN,
    "The name service that a NameNode or a SecondaryNameNode serves. Clients ignore it.",
)
