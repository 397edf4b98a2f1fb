from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.common.blocks import checksums
from howdah.common.blocks.packets import Head, receive_head
from howdah.common.transport import Connection, ProtocolError
from tests.datanode.stores import some_bytes

chunk_sizes = st.sampled_from([1, 7, 512, 8192])
payloads = st.integers(0, 20_000).map(some_bytes)


class Trickle:
    """A socket that yields its bytes a few at a time."""

    def __init__(self, data, step):
        self.data, self.step = data, step

    def setsockopt(self, *option):
        pass

    def recv(self, count):
        count = min(count, self.step)
        taken, self.data = self.data[:count], self.data[count:]
        return taken

    def recv_into(self, buffer):
        taken = self.recv(len(buffer))
        buffer[: len(taken)] = taken
        return len(taken)


def decode(wire_bytes, chunk_bytes, step=100_000):
    connection = Connection(Trickle(wire_bytes, step), "peer")
    head = receive_head(connection, chunk_bytes)
    return head, connection.receive(head.length)


def packet(data, chunk_bytes, sequence=0, offset=0, **flags):
    sums = checksums.compute(memoryview(data), chunk_bytes)
    return Head(sequence, offset, len(data), sums, **flags)


def test_the_layout_is_hadoops():
    head = packet(b"123456789", 512, sequence=1, offset=2)
    assert head.pack() == bytes.fromhex(
        "00000011 0019 090200000000000000 110100000000000000 1800 2509000000 e3069283"
    )


@given(
    payloads, chunk_sizes, st.integers(-1, 2**62), st.booleans(), st.sampled_from([3, 999, 10**6])
)
def test_a_packet_survives_any_fragmentation(data, chunk_bytes, sequence, is_last, step):
    head = packet(data, chunk_bytes, sequence, 2**40, is_last=is_last, sync=not is_last)
    assert decode(head.pack() + data, chunk_bytes, step) == (head, data)


@given(st.binary(max_size=50), st.data())
def test_a_truncated_packet_is_an_error(data, draw):
    whole = packet(data, 7).pack() + data
    with pytest.raises(ConnectionError):
        decode(whole[: draw.draw(st.integers(0, len(whole) - 1))], 7)


@given(st.binary(min_size=1, max_size=50), st.data())
def test_a_flipped_bit_never_yields_other_bytes(data, draw):
    whole = bytearray(packet(data, 7).pack() + data)
    whole[draw.draw(st.integers(0, len(whole) - 1))] ^= 1 << draw.draw(st.integers(0, 7))
    with suppress(ConnectionError, checksums.ChecksumError):
        head, received = decode(bytes(whole), 7)
        checksums.verify(memoryview(received), head.sums, 7, 0)
        assert received == data


def test_an_oversized_packet_is_refused_unread():
    with pytest.raises(ProtocolError, match="past the limit"):
        decode(b"\x7f\xff\xff\xff\x00\x19", 512)


@given(payloads.filter(bool), chunk_sizes, st.data())
def test_damage_is_placed_in_its_chunk(data, chunk_bytes, draw):
    sums = checksums.compute(memoryview(data), chunk_bytes)
    damaged, position = bytearray(data), draw.draw(st.integers(0, len(data) - 1))
    damaged[position] ^= 4
    intact = checksums.intact_bytes(memoryview(damaged), sums, chunk_bytes)
    assert intact == position - position % chunk_bytes


@given(payloads, payloads)
def test_crcs_concatenate(first, second):
    crc = checksums.crc32c
    assert checksums.concatenate(crc(first), crc(second), len(second)) == crc(first + second)


@given(payloads.filter(bool), st.sampled_from([checksums.crc32c, checksums.zlib_crc32]), st.data())
def test_small_chunks_are_verified_together_and_a_damaged_checksum_is_placed(data, crc, draw):
    view = memoryview(data)
    sums = bytearray(checksums.compute(view, 512, crc))
    assert checksums._matches_as_a_whole(view, bytes(sums), 512, crc) == (len(data) >= 512)
    position = draw.draw(st.integers(0, len(sums) - 1))
    sums[position] ^= 16
    assert checksums.intact_bytes(view, bytes(sums), 512, crc) == position // 4 * 512
