import io
import random
import zipfile

import pytest

from howdah.common.errors import InvalidRequest
from howdah.common.unpacking import TreeBuilder, unpack
from tests.nodemanager.archives import tar

TEXT = bytes(random.Random(1).choices(b"abcdefgh ", k=400_000))


def zstd_zip():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("a", TEXT)
    return packed.getvalue()


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_compressed_archive_unpacks_unless_it_is_damaged(kind, tmp_path):
    whole = zstd_zip() if kind == "zip" else tar(("a", TEXT), mode=f"w:{kind}")
    unpack(io.BytesIO(whole), TreeBuilder(tmp_path / "whole", len(TEXT)))
    assert (tmp_path / "whole/a").read_bytes() == TEXT
    at = len(whole) * 7 // 8
    damaged = whole[:at] + bytes(2000) + whole[at + 2000 :]
    with pytest.raises(InvalidRequest, match="not a whole zip or tar"):
        unpack(io.BytesIO(damaged), TreeBuilder(tmp_path / "damaged", len(TEXT)))
