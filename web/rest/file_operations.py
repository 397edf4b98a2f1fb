"""The WebHDFS operations that take one step and move no file's bytes. They all block."""

import re
from collections.abc import Callable
from typing import NamedTuple

from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.filesystem import FileSystem
from howdah.client.hdfs.status import FileStatus
from howdah.common import fs_paths
from howdah.common.errors import InvalidRequest
from howdah.common.security.tokens import Token
from howdah.proto import namenode_pb2 as pb
from howdah.web.parameters import INT64_MAX, Parameters
from howdah.web.rest.door import Json

_BATCH_ENTRIES = 1000


class Call(NamedTuple):
    files: FileSystem
    path: str
    parameters: Parameters


#: None is an answer without a body.
type Operation = Callable[[Call], Json | None]
#: By method and name.
OPERATIONS: dict[tuple[str, str], Operation] = {}


def _operation(method: str, name: str) -> Callable[[Operation], Operation]:
    return lambda operation: OPERATIONS.setdefault((method, name), operation)


def status_json(status: FileStatus, asked: str) -> Json:
    return {
        "pathSuffix": "" if status.path == asked else status.name,
        "type": "DIRECTORY" if status.is_dir else "FILE",
        "length": status.size,
        "owner": status.owner,
        "group": status.group,
        "permission": f"{status.mode:o}",
        "accessTime": status.accessed_ms,
        "modificationTime": status.modified_ms,
        "blockSize": status.block_size,
        "replication": status.replication,
        "fileId": status.file_id,
    }


def check_access(call: Call, mode: int) -> None:
    """Raises the NameNode's own refusal, which names the reason."""
    call.files.call(pb.CheckAccessRequest(path=call.path, mode=mode), pb.Done)


# Looking


@_operation("GET", "GETFILESTATUS")
def _status(call: Call) -> Json:
    return {"FileStatus": status_json(call.files.stat(call.path), call.path)}


@_operation("GET", "LISTSTATUS_BATCH")
def _list_batch(call: Call) -> Json:
    after = call.parameters.text("startAfter")
    entries, remaining = call.files.list_page(call.path, after, _BATCH_ENTRIES)
    listing = {"FileStatuses": {"FileStatus": [status_json(it, call.path) for it in entries]}}
    return {"DirectoryListing": {"partialListing": listing, "remainingEntries": remaining}}


@_operation("GET", "GETCONTENTSUMMARY")
def _content_summary(call: Call) -> Json:
    summary = call.files.content_summary(call.path)
    answer = {
        "length": summary.size,
        "fileCount": summary.files,
        "directoryCount": summary.folders,
        "spaceConsumed": summary.space_used,
        "quota": -1 if summary.name_quota is None else summary.name_quota,
        "spaceQuota": -1 if summary.space_quota is None else summary.space_quota,
        "typeQuota": {},
    }
    return {"ContentSummary": answer}


@_operation("GET", "GETFILEBLOCKLOCATIONS")
def _block_locations(call: Call) -> Json:
    start, length = call.parameters.number("offset") or 0, call.parameters.number("length")
    end = INT64_MAX if length is None else start + length
    blocks = [
        {
            "offset": block.offset,
            "length": block.size,
            "hosts": block.nodes,
            "names": block.nodes,
            "topologyPaths": list(map("{}/{}".format, block.racks, block.nodes, strict=True)),
            "storageTypes": ["DISK"] * len(block.nodes),
            "cachedHosts": [],
            "corrupt": not block.nodes,
        }
        for block in call.files.block_locations(call.path)
        if block.offset < end and block.offset + block.size > start
    ]
    return {"BlockLocations": {"BlockLocation": blocks}}


@_operation("GET", "GETHOMEDIRECTORY")
def _home(call: Call) -> Json:
    return {"Path": call.files.home_folder}


@_operation("GET", "GETTRASHROOT")
def _trash(call: Call) -> Json:
    return {"Path": fs_paths.trash_folder(call.files.user)}


@_operation("GET", "GETSTATUS")
def _capacity(call: Call) -> Json:
    total, used, free = call.files.capacity(call.path)
    return {"FsStatus": {"capacity": total, "used": used, "remaining": free}}


@_operation("GET", "GETSERVERDEFAULTS")
def _defaults(call: Call) -> Json:
    defaults = call.files.session.defaults
    answer = {
        "blockSize": defaults.block_size,
        "bytesPerChecksum": defaults.bytes_per_checksum,
        "writePacketSize": defaults.write_packet_size,
        "replication": defaults.replication,
        "fileBufferSize": defaults.file_buffer_size,
        "encryptDataTransfer": defaults.encrypt_data_transfer,
        "trashInterval": defaults.trash_interval_minutes,
        "checksumType": defaults.checksum_type,
        "keyProviderUri": "",
        "defaultStoragePolicyId": 0,
    }
    return {"FsServerDefaults": answer}


@_operation("GET", "CHECKACCESS")
def _access(call: Call) -> None:
    action = call.parameters.required("fsaction")
    if not re.fullmatch("[r-][w-][x-]", action):
        raise InvalidRequest(f'the parameter "fsaction" must look like r-x, not {action[:80]!r}')
    check_access(call, sum(4 >> at for at, letter in enumerate(action) if letter != "-"))


@_operation("GET", "GETACLSTATUS")
def _acl(call: Call) -> Json:
    """No file has entries beyond its mode."""
    status = call.files.stat(call.path)
    acl = {"owner": status.owner, "group": status.group, "permission": f"{status.mode:o}"}
    return {"AclStatus": acl | {"entries": [], "stickyBit": bool(status.mode & 0o1000)}}


# Changing


@_operation("PUT", "MKDIRS")
def _mkdirs(call: Call) -> Json:
    call.files.mkdirs(call.path, permission=call.parameters.mode("permission"))
    return {"boolean": True}


@_operation("PUT", "RENAME")
def _rename(call: Call) -> Json | None:
    target = call.files.absolute(call.parameters.required("destination"))
    if options := call.parameters.texts("renameoptions"):
        call.files.rename(call.path, target, overwrite="OVERWRITE" in map(str.upper, options))
        return None
    request = pb.RenameRequest(source=call.path, target=target)
    return {"boolean": call.files.call_to_move(request, pb.Answer).result}


@_operation("DELETE", "DELETE")
def _delete(call: Call) -> Json:
    try:
        call.files.delete(call.path, recursive=call.parameters.flag("recursive"))
    except FileNotFoundError:
        return {"boolean": False}
    return {"boolean": True}


@_operation("POST", "TRUNCATE")
def _truncate(call: Call) -> Json:
    call.parameters.required("newlength")
    return {"boolean": call.files.truncate(call.path, call.parameters.number("newlength") or 0)}


@_operation("POST", "CONCAT")
def _concat(call: Call) -> None:
    call.files.concat(call.path, call.parameters.required("sources").split(","))


@_operation("PUT", "SETPERMISSION")
def _chmod(call: Call) -> None:
    mode = call.parameters.mode("permission")
    call.files.chmod(call.path, 0o755 if mode is None else mode)


@_operation("PUT", "SETOWNER")
def _chown(call: Call) -> None:
    owner, group = call.parameters.text("owner"), call.parameters.text("group")
    if not owner and not group:
        raise InvalidRequest('give the parameter "owner", "group" or both')
    call.files.chown(call.path, owner, group)


@_operation("PUT", "SETREPLICATION")
def _set_replication(call: Call) -> Json:
    asked = call.parameters.number("replication", minimum=1, maximum=fs_paths.REPLICATION_MAX)
    try:
        call.files.set_replication(call.path, asked or call.files.session.defaults.replication)
    except IsADirectoryError, FileNotFoundError:
        return {"boolean": False}
    return {"boolean": True}


@_operation("PUT", "SETTIMES")
def _set_times(call: Call) -> None:
    call.files.set_times(
        call.path,
        modified_ms=call.parameters.number("modificationtime", minimum=-1),
        accessed_ms=call.parameters.number("accesstime", minimum=-1),
    )


@_operation("PUT", "SETQUOTA")
def _set_quota(call: Call) -> None:
    Admin(call.files).set_quota(
        call.path,
        names=call.parameters.number("namespacequota", minimum=-1),
        space=call.parameters.number("storagespacequota", minimum=-1),
    )


# Snapshots


@_operation("PUT", "ALLOWSNAPSHOT")
def _allow_snapshots(call: Call) -> None:
    Admin(call.files).allow_snapshots(call.path)


@_operation("PUT", "DISALLOWSNAPSHOT")
def _disallow_snapshots(call: Call) -> None:
    Admin(call.files).disallow_snapshots(call.path)


@_operation("PUT", "CREATESNAPSHOT")
def _create_snapshot(call: Call) -> Json:
    return {"Path": call.files.create_snapshot(call.path, call.parameters.text("snapshotname"))}


@_operation("PUT", "RENAMESNAPSHOT")
def _rename_snapshot(call: Call) -> None:
    old, new = map(call.parameters.required, ("oldsnapshotname", "snapshotname"))
    call.files.rename_snapshot(call.path, old, new)


@_operation("DELETE", "DELETESNAPSHOT")
def _delete_snapshot(call: Call) -> None:
    call.files.delete_snapshot(call.path, call.parameters.required("snapshotname"))


# Tokens. The caller's is a delegation token already, and nothing here makes one last longer.


@_operation("GET", "GETDELEGATIONTOKEN")
def _token(call: Call) -> Json:
    return {"Token": {"urlString": call.files.session.credentials.token()}}


@_operation("PUT", "RENEWDELEGATIONTOKEN")
def _expiry(call: Call) -> Json:
    return {"long": Token.decode(call.parameters.required("token")).identifier.expires_ms}
