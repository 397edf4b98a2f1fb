"""The file system's failures for which Python has no exception of its own."""

from howdah.common.errors import HowdahError, InvalidRequest, Unavailable


class FileSystemError(HowdahError, OSError):
    """The message is whole: it names the path."""


class InvalidPath(InvalidRequest, OSError):
    """No file can have this path."""


class SafeMode(FileSystemError):
    """The NameNode takes no changes for now."""


class StartingUp(Unavailable):
    """The NameNode has just started, and awaits its DataNodes. Channels retry this."""


class QuotaExceeded(FileSystemError):
    """The change would take a folder past a quota."""


class NameQuotaExceeded(QuotaExceeded):
    """Too many files and folders."""


class SpaceQuotaExceeded(QuotaExceeded):
    """Too many bytes, replicas included."""


class SnapshotError(FileSystemError):
    """A snapshot cannot be taken or changed, or stands in the way."""


class FileBusy(FileSystemError):
    """Another writer holds the file's lease."""


class RecoveryInProgress(FileBusy):
    """The file is being closed for a writer that vanished. It will be free shortly."""


class LeaseExpired(FileSystemError):
    """This writer no longer holds the file: it was recovered, replaced or deleted."""


class NotReplicatedYet(FileSystemError):
    """No DataNode has reported one of the file's blocks, so it cannot be closed yet."""


class NoDataNodes(FileSystemError):
    """No DataNode can take a new block."""


class BlockMissing(FileSystemError):
    """No replica of a block can be read."""


class NoReplica(HowdahError, OSError):
    """This DataNode lacks the replica, or has only an outdated or shorter one."""


class ClusterMismatch(HowdahError):
    """A folder belongs to another cluster than the NameNode's."""


class UnknownSession(HowdahError):
    """The DataNode must register again."""
