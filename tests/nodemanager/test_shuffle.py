"""Output files, and the shuffle service over real sockets."""

import os
import random
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.client.yarn.outputs import (
    CHUNK_BYTES,
    OutputCorrupt,
    OutputMissing,
    OutputUnreachable,
    open_partition,
    write_output,
)
from howdah.client.yarn.shuffle import fetch_partitions
from howdah.common.config import Config
from howdah.common.errors import AccessDenied, InvalidRequest, Unauthenticated
from howdah.common.security import certificates
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import Credentials
from howdah.common.transport import Listener
from howdah.nodemanager.application import OUTPUTS, Application
from howdah.nodemanager.shuffle import ShuffleService

APPLICATION = "application_1_0001"
NOISE = random.Random(0).randbytes(3 * CHUNK_BYTES)


def write(folder, name, *partitions):
    with write_output(folder, name) as output:
        for partition in partitions:
            output.write(partition)
            output.end_partition()


def flip(path, offset):
    damaged = bytearray(path.read_bytes())
    damaged[offset] ^= 1
    path.write_bytes(damaged)


class Service:
    def __init__(self, folder, stack, tls):
        self.authority = Authority.generate("ana")
        application = Application(APPLICATION)
        self.folder = application.settle(folder, Config(), "") / OUTPUTS
        self.trusted_pem = identity_file = None
        if tls:
            self.trusted_pem, identity = certificates.new_throwaway()
            (identity_file := folder / "identity.pem").write_bytes(identity)
        serve = ShuffleService(self.authority, {APPLICATION: application}).serve
        self.listener = Listener(
            serve, host="127.0.0.1", port=0, identity_file=identity_file,
            connections_max=4, timeout_s=10,
        )  # fmt: skip
        stack.enter_context(self.listener)

    def fetch(self, outputs, partition=0, token=None):
        token = token or self.authority.issue("ana", 60, application=APPLICATION)
        credentials = Credentials(token, self.trusted_pem)
        return fetch_partitions(f"127.0.0.1:{self.listener.port}", outputs, partition, credentials)

    def read(self, *arguments, **options):
        return [partition.read() for partition in self.fetch(*arguments, **options)]


@pytest.fixture
def service(request, tmp_path):
    with ExitStack() as stack:
        yield Service(tmp_path, stack, tls=getattr(request, "param", "") == "tls")


sizes = st.sampled_from([0, 1, 100, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1])


@settings(max_examples=30)
@given(writes=st.lists(st.lists(sizes, max_size=3), max_size=3), reads=st.lists(sizes, max_size=4))
def test_any_writes_come_back_through_any_reads(tmp_path, writes, reads):
    with write_output(tmp_path, "out") as output:
        for partition in writes:
            for size in partition:
                output.write(NOISE[:size])
            output.end_partition()
    for number, written in enumerate(writes):
        with open_partition(tmp_path, "out", number) as partition:
            pieces = [partition.read(size) for size in reads] + [*map(bytes, partition.chunks())]
        assert b"".join(pieces) == b"".join(NOISE[:size] for size in written)


def test_any_flipped_bit_or_cut_is_noticed(tmp_path):
    write(tmp_path, "out", b"hello")
    whole = (tmp_path / "out").read_bytes()
    for offset in range(len(whole)):
        for content in (whole[:offset], whole):
            (tmp_path / "out").write_bytes(content)
            if content is whole:
                flip(tmp_path / "out", offset)
            with pytest.raises(OutputCorrupt), open_partition(tmp_path, "out", 0) as partition:
                partition.read()


def test_a_newer_format_is_refused(tmp_path):
    write(tmp_path, "out", b"")
    (tmp_path / "out").write_bytes((tmp_path / "out").read_bytes()[:-1] + b"\2")
    with pytest.raises(OutputCorrupt, match="newer"), open_partition(tmp_path, "out", 0):
        pass


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(InvalidRequest, match="not ended"), write_output(tmp_path, "out") as output:
        output.write(b"x")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("service", ["plain", "tls"], indirect=True)
def test_several_outputs_come_in_order(service):
    write(service.folder, "a", b"no", NOISE[5:])
    write(service.folder, "b", b"no", b"")
    write(service.folder, "c", NOISE, b"last")
    assert service.read(["a", "b", "c"], 1) == [NOISE[5:], b"", b"last"]


def test_a_partition_that_is_not_read_to_its_end_is_skipped(service):
    write(service.folder, "a", NOISE)
    write(service.folder, "b", b"next")
    assert [partition.read(4) for partition in service.fetch(["a", "b"])] == [NOISE[:4], b"next"]


def test_a_missing_output_is_named_after_those_before_it_arrive(service):
    write(service.folder, "a", b"here")
    fetch = service.fetch(["a", "gone", "a"])
    assert next(fetch).read() == b"here"
    with pytest.raises(OutputMissing) as raised:
        next(fetch)
    assert raised.value.output == "gone"


def test_bad_bytes_are_never_returned(service):
    write(service.folder, "a", NOISE)
    flip(service.folder / "a", CHUNK_BYTES + 9)
    fetch = service.fetch(["a"])
    partition = next(fetch)
    assert partition.read(CHUNK_BYTES) == NOISE[:CHUNK_BYTES]
    with pytest.raises(OutputCorrupt, match="the output a is corrupt"):
        partition.read(1)


def test_a_dead_node_is_told_apart(service):
    service.listener.close()
    with pytest.raises(OutputUnreachable, match=f"output a .*{service.listener.port}"):
        service.read(["a"])


def test_only_the_applications_own_token_is_served(service):
    write(service.folder, "a", b"private")
    issue = service.authority.issue
    for token, refusal in [
        (issue("ana", 60), AccessDenied),
        (issue("ana", 60, application="application_1_0002"), OutputMissing),
        (issue("ana", -1, application=APPLICATION), Unauthenticated),
        (Authority.generate("ana").issue("ana", 60, application=APPLICATION), Unauthenticated),
    ]:
        with pytest.raises(refusal):
            service.read(["a"], token=token)


def test_links_pipes_and_paths_are_not_served(service, tmp_path):
    write(tmp_path, "elsewhere", b"private")
    (service.folder / "link").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(service.folder / "pipe")
    for name, refusal in [
        ("link", OutputCorrupt),
        ("pipe", OutputCorrupt),
        ("../../elsewhere", InvalidRequest),
    ]:
        with pytest.raises(refusal):
            service.read([name])
    service.folder.rename(tmp_path / "moved")
    service.folder.symlink_to(tmp_path)
    with pytest.raises(OutputCorrupt):
        service.read(["elsewhere"])
