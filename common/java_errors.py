"""What Hadoop throws in place of each of our errors. Its clients switch on the class and words."""

import errno

from howdah.common import errors, fs_errors

_HADOOP = "org.apache.hadoop."
_HDFS = _HADOOP + "hdfs.protocol."
_NAMENODE = _HADOOP + "hdfs.server.namenode."

_CLASSES: dict[type, str] = {
    FileNotFoundError: "java.io.FileNotFoundException",
    IsADirectoryError: "java.io.FileNotFoundException",
    FileExistsError: _HADOOP + "fs.FileAlreadyExistsException",
    NotADirectoryError: _HADOOP + "fs.ParentNotDirectoryException",
    PermissionError: _HADOOP + "security.AccessControlException",
    errors.Unauthenticated: _HADOOP + "security.token.SecretManager$InvalidToken",
    errors.InvalidRequest: _HADOOP + "HadoopIllegalArgumentException",
    errors.Unsupported: "java.lang.UnsupportedOperationException",
    errors.Unavailable: _HADOOP + "ipc.RetriableException",
    errors.Standby: _HADOOP + "ipc.StandbyException",
    fs_errors.InvalidPath: _HADOOP + "fs.InvalidPathException",
    fs_errors.SafeMode: _NAMENODE + "SafeModeException",
    fs_errors.NameQuotaExceeded: _HDFS + "NSQuotaExceededException",
    fs_errors.SpaceQuotaExceeded: _HDFS + "DSQuotaExceededException",
    fs_errors.SnapshotError: _HDFS + "SnapshotException",
    fs_errors.FileBusy: _HDFS + "AlreadyBeingCreatedException",
    fs_errors.RecoveryInProgress: _HDFS + "RecoveryInProgressException",
    fs_errors.LeaseExpired: _NAMENODE + "LeaseExpiredException",
    fs_errors.NotReplicatedYet: _NAMENODE + "NotReplicatedYetException",
    fs_errors.NoReplica: _HADOOP + "hdfs.server.datanode.ReplicaNotFoundException",
}
_WORDS: dict[int | None, str] = {
    errno.ENOENT: "File does not exist: {}",
    errno.ENOTDIR: "Parent path is not a directory: {}",
    errno.EISDIR: "Path is not a file: {}",
    errno.EEXIST: "{} already exists",
}


def java_class(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno == errno.ENOTEMPTY:
        return _HADOOP + "fs.PathIsNotEmptyDirectoryException"
    kinds = type(error).__mro__
    return next((_CLASSES[kind] for kind in kinds if kind in _CLASSES), "java.io.IOException")


def java_message(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in _WORDS:
        return _WORDS[error.errno].format(error.filename)
    return errors.describe(error)
