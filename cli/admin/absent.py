"""Commands of features that Howdah lacks."""

from howdah.common.errors import Unsupported


def erasure_coding(argv: list[str]) -> int:
    raise Unsupported("Howdah does not have erasure coding yet: every file is replicated")


def storage_policies(argv: list[str]) -> int:
    raise Unsupported("Howdah does not have storage policies yet: it treats all disks alike")
