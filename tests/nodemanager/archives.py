"""Small archives, as bytes."""

import io
import tarfile
import zipfile


def tar(*members, mode="w:gz"):
    """Each member is a name and its bytes, or a name, a type and a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, *rest in members:
            member = tarfile.TarInfo(name)
            member.mode = 0o4755
            if len(rest) == 1:
                member.size = len(rest[0])
                archive.addfile(member, io.BytesIO(rest[0]))
            else:
                member.type, member.linkname = rest
                archive.addfile(member)
    return packed.getvalue()


def zipped(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()
