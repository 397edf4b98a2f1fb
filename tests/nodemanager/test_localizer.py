"""Localising and caching, with the local disk standing in for the cluster's file system."""

import asyncio
import itertools
import os
import tarfile
from contextlib import AsyncExitStack

import pytest

from howdah.client.hdfs.local import LocalFileSystem
from howdah.common.errors import HowdahError
from howdah.nodemanager.localizer.cache import Cache
from howdah.nodemanager.localizer.localizer import Localizer
from howdah.proto.yarn_pb2 import LocalResource
from tests.nodemanager.archives import tar, zipped


class Rig:
    def __init__(self, folder, runner):
        self.folder = folder
        self.run = runner.run
        self.held = AsyncExitStack()
        self.cache = Cache(bytes_max=250)
        self._localizer = Localizer(self.cache, resource_bytes_max=20_000)
        self._numbers = itertools.count()

    def stored(self, name, content, **options):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)
        return LocalResource(alias=name, uri=str(self.folder / name), **options)

    async def start(self, *resources, user="ana"):
        work = self.folder / f"work{next(self._numbers)}"
        work.mkdir()
        await self._localizer.localize(
            resources,
            work,
            user=user,
            disk=self.folder,
            connect=LocalFileSystem,
            held=self.held,
            application="app",
        )
        return work

    def localize(self, *resources, **options):
        return self.run(self.start(*resources, **options))

    def cached(self):
        self.run(asyncio.get_event_loop().shutdown_default_executor())
        return sorted(path.read_bytes()[:1] for path in self.folder.glob("cache/*/content"))


@pytest.fixture
def rig(tmp_path):
    with asyncio.Runner() as runner:
        rig = Rig(tmp_path, runner)
        yield rig
        rig.run(rig.held.aclose())


def archive(content):
    return LocalResource(alias="lib", content=content, is_archive=True)


def test_files_folders_and_archives_appear_under_their_aliases(rig):
    rig.stored("folder/inner", b"inner")
    work = rig.localize(
        LocalResource(alias="bin/run", content=b"inline", is_executable=True),
        LocalResource(alias="empty", content=b""),
        rig.stored("file", b"stored"),
        LocalResource(alias="tree", uri=str(rig.folder / "folder")),
        rig.stored("z", zipped("a/b", b"zipped"), is_archive=True),
        archive(tar(("x", b"tarred"), ("s", tarfile.SYMTYPE, "x"), ("h", tarfile.LNKTYPE, "x"))),
    )
    names = ["bin/run", "empty", "file", "tree/inner", "z/a/b", "lib/x", "lib/s", "lib/h"]
    assert [(work / name).read_text() for name in names] == (
        ["inline", "", "stored", "inner", "zipped"] + ["tarred"] * 3
    )
    modes = [(work / name).stat().st_mode & 0o7777 for name in ("bin/run", "file", "lib/x")]
    assert modes == [0o700, 0o400, 0o500]


def test_a_temporary_file_goes_with_its_application(rig):
    rig.localize(rig.stored("shared", b"s"), rig.stored("spec", b"t", is_temporary=True))

    async def end_application():
        await rig.held.aclose()
        rig.cache.release("app")

    rig.run(end_application())
    assert rig.cached() == [b"s"]


def test_a_tar_that_ends_in_a_zip_is_a_tar(rig):
    work = rig.localize(archive(tar(("inner.zip", zipped("a", b"")), mode="w")))
    assert os.listdir(work / "lib") == ["inner.zip"]


def test_a_file_is_fetched_once_for_each_user(rig):
    resource = rig.stored("file", b"x")

    async def together():
        return await asyncio.gather(*(rig.start(resource, user=user) for user in "aaab"))

    first, second, third, other = ((work / "file").stat().st_ino for work in rig.run(together()))
    assert first == second == third != other


def test_a_replaced_file_is_fetched_again_though_size_and_time_are_the_same(rig):
    resource = rig.stored("file", b"old")
    os.utime(resource.uri, (1, 1))
    earlier = rig.localize(resource)
    os.utime(rig.stored("new", b"new").uri, (1, 1))
    os.replace(rig.folder / "new", resource.uri)
    assert (rig.localize(resource) / "file").read_text() == "new"
    assert (earlier / "file").read_text() == "old"


def test_a_file_that_a_container_wrote_to_is_not_handed_on(rig):
    resource = rig.stored("file", b"clean")
    spoilt = rig.localize(resource) / "file"
    spoilt.chmod(0o600)
    spoilt.write_text("written over")
    assert (rig.localize(resource) / "file").read_text() == "clean"


def test_the_cache_drops_its_oldest_use_once_nothing_holds_it(rig):
    a, b, c = (rig.stored(name, name.encode() * 100) for name in "abc")
    for resource in (a, b, a, c):
        rig.localize(resource)
        rig.run(rig.held.aclose())
    assert rig.cached() == [b"a", b"c"]


def test_what_is_in_use_stays_past_the_caches_size(rig):
    rig.localize(*(rig.stored(name, name.encode() * 200) for name in "abc"))
    assert len(list(rig.folder.glob("cache/*/content"))) == 3


def test_a_missing_file_is_named(rig):
    with pytest.raises(HowdahError, match=r"cannot localise 'a' from .*nowhere.*No such file"):
        rig.localize(LocalResource(alias="a", uri=str(rig.folder / "nowhere")))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda out: [LocalResource(alias="../outside/x")], "leads out"),
        (lambda out: [LocalResource(alias=f"{out}/x")], "leads out"),
        (lambda out: [LocalResource()], "no alias"),
        (lambda out: [LocalResource(alias="a")] * 2, "same name"),
        (lambda out: [archive(tar(("../../../outside/x", b"")))], "leads out"),
        (lambda out: [archive(zipped(f"{out}/x", b""))], "leads out"),
        (lambda out: [archive(tar(("l", tarfile.SYMTYPE, out), ("l/x", b"")))], "same name"),
        (lambda out: [archive(tar(("l", tarfile.LNKTYPE, f"{out}/kept")))], "leads out"),
        (
            lambda out: [archive(tar(("l", tarfile.SYMTYPE, out))), LocalResource(alias="lib/l/x")],
            "same name",
        ),
        (lambda out: [archive(tar(("p", tarfile.FIFOTYPE, "")))], "pipe"),
        (lambda out: [archive(tar(("d/" * 200 + "x", b"")))], "nests"),
        (lambda out: [archive(tar(("big", bytes(30_000))))], "max-size"),
        (lambda out: [archive(zipped("big", bytes(30_000)))], "max-size"),
        (lambda out: [archive(tar(("x", os.urandom(15_000)))[:12_000])], "not a whole"),
        (lambda out: [archive(b"plain text")], "not a whole"),
    ],
)
def test_bad_resources_are_refused_and_touch_nothing_outside(rig, make, message):
    rig.stored("outside/kept", b"")
    with pytest.raises(HowdahError, match=message):
        rig.localize(*make(str(rig.folder / "outside")))
    assert os.listdir(rig.folder / "outside") == ["kept"]
