"""Owners, modes, times, replication and quotas."""

import errno

from howdah.common.errors import AccessDenied, InvalidRequest, Unsupported, os_error
from howdah.common.fs_paths import NAME_BYTES_MAX, REPLICATION_MAX
from howdah.namenode.calls.context import WRITE, Call
from howdah.namenode.state.inodes import PERMISSION_BITS
from howdah.namenode.state.namespace import NO_QUOTA
from howdah.proto import namenode_pb2 as pb

_QUOTA_UNCHANGED = 2**63 - 1


def set_permission(call: Call, request: pb.SetPermissionRequest) -> pb.Done:
    change_mode(call, request.path, request.permission.mode)
    return pb.Done()


def set_owner(call: Call, request: pb.SetOwnerRequest) -> pb.Done:
    change_owner(call, request.path, request.owner, request.group)
    return pb.Done()


def set_times(call: Call, request: pb.SetTimesRequest) -> pb.Done:
    path = request.path
    modified_ms, accessed_ms = request.modification_time_ms, request.access_time_ms
    inode = call.existing_to_change(path, "set times for")
    call.require(WRITE, inode, path)
    if min(modified_ms, accessed_ms) < -1:
        raise InvalidRequest(f"{path}: a time cannot be before 1970")
    times = {"modified_ms": modified_ms, "accessed_ms": accessed_ms}
    call.edit(path, set_attributes={"inode": inode} | {k: v for k, v in times.items() if v >= 0})
    return pb.Done()


def set_replication(call: Call, request: pb.SetReplicationRequest) -> pb.Answer:
    return pb.Answer(result=change_replication(call, request.path, request.replication))


def set_quota(call: Call, request: pb.SetQuotaRequest) -> pb.Done:
    call.principal.require_superuser("setting a quota")
    path, names_max, space_max = request.path, request.name_quota, request.space_quota
    if request.HasField("storage_type"):
        raise Unsupported("Howdah has no storage types, and so no quotas for them")
    if names_max == 0 or min(names_max, space_max) < NO_QUOTA:
        raise InvalidRequest(f"Invalid values for quota : {names_max} and {space_max}")
    inode = call.find_to_change(path, "set quota on").inode
    if not inode:
        raise os_error(errno.ENOENT, path, "Directory does not exist")
    call.require_folder(inode, path)
    old = call.state.quotas.get(inode)
    if names_max == _QUOTA_UNCHANGED:
        names_max = old.names_max if old else NO_QUOTA
    if space_max == _QUOTA_UNCHANGED:
        space_max = old.space_max if old else NO_QUOTA
    call.edit(path, set_quota={"inode": inode, "names_max": names_max, "space_max": space_max})
    return pb.Done()


def change_mode(call: Call, path: str, mode: int) -> None:
    inode = call.existing_to_change(path, "set permission for")
    call.require_owner(inode, path)
    call.edit(path, set_attributes={"inode": inode, "permissions": mode & PERMISSION_BITS})


def change_owner(call: Call, path: str, owner: str, group: str) -> None:
    inode, user = call.existing_to_change(path, "set owner for"), call.principal.user
    require_plain_name(owner, "an owner")
    require_plain_name(group, "a group")
    call.require_owner(inode, path)
    if not call.is_superuser and owner not in ("", user):
        raise AccessDenied(errno.EPERM, f"User {user} is not a super user, who alone may", path)
    allowed = ("", call.inodes.principals[call.inodes.groups[inode]], *call.principal.groups)
    if not call.is_superuser and group not in allowed:
        raise AccessDenied(errno.EPERM, f"User {user} does not belong to {group}", path)
    call.edit(path, set_attributes={"inode": inode, "owner": owner, "group": group})


def change_replication(call: Call, path: str, replication: int) -> bool:
    require_valid_replication(replication)
    inode = call.existing_to_change(path, "set replication for")
    if inode in call.inodes.folders:
        return False
    call.require(WRITE, inode, path)
    added = replication - call.inodes.replications[inode]
    call.require_space(inode, added * call.state.charged_length(inode))
    call.edit(path, set_attributes={"inode": inode, "replication": replication})
    return True


def require_valid_replication(replication: int) -> None:
    if not 1 <= replication <= REPLICATION_MAX:
        raise InvalidRequest(f"replication must be from 1 to {REPLICATION_MAX}, not {replication}")


def require_plain_name(name: str, whose: str) -> None:
    if len(name.encode()) > NAME_BYTES_MAX or not name.isprintable():
        raise InvalidRequest(
            f"the name of {whose} must be printable and at most {NAME_BYTES_MAX} bytes long, "
            f"unlike {name[:80]!r}"
        )
