"""`-createSnapshot`, `-deleteSnapshot` and `-renameSnapshot`."""

from howdah.cli.fs.call import Call
from howdah.cli.fs.destination import single
from howdah.cli.fs.items import Item


def create(call: Call) -> None:
    folder = _folder(call)
    print(f"Created snapshot {folder.hdfs.create_snapshot(folder.path, *call.arguments[1:])}")


def delete(call: Call) -> None:
    folder, name = _folder(call), call.arguments[1]
    folder.hdfs.delete_snapshot(folder.path, name)
    print(f"Deleted snapshot {name} under {folder.fs.qualify(folder.path)}")


def rename(call: Call) -> None:
    folder, (old, new) = _folder(call), call.arguments[1:]
    folder.hdfs.rename_snapshot(folder.path, old, new)
    print(f"Renamed snapshot {old} to {new} under {folder.fs.qualify(folder.path)}")


def _folder(call: Call) -> Item:
    folder = single(call, call.arguments[0])
    folder.require_dir()
    for name in call.arguments[1:]:
        folder.fs.absolute(f"/{name}")  # Refuses a name that could not be sent.
    return folder
