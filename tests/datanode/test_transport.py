import pytest

from howdah.common import transport
from howdah.common.errors import Unavailable
from howdah.common.security import certificates
from tests.datanode.stores import some_bytes

DATA = some_bytes(6_000_000)  # More than a socket buffers, so the sender has to wait.


def listen(tmp_path, identity_pem, connections_max=4):
    """Serves the range of DATA that a caller asks for, as an offset and a length."""
    (tmp_path / "data").write_bytes(DATA)
    (tmp_path / "identity").write_bytes(identity_pem or b"")

    def serve(connection):
        with (tmp_path / "data").open("rb") as file:
            while connection.has_more():
                span = [int.from_bytes(connection.receive(4)) for _ in range(2)]
                connection.send_file(file.fileno(), *span)

    return transport.Listener(
        serve,
        host="127.0.0.1",
        port=0,
        identity_file=tmp_path / "identity" if identity_pem else None,
        connections_max=connections_max,
        timeout_s=10,
    )


def connect(listener, trusted_pem=None):
    return transport.connect("server", f"127.0.0.1:{listener.port}", trusted_pem, 10)


@pytest.mark.parametrize("is_tls", [False, True])
def test_files_arrive_whole_and_a_closed_listener_hangs_up(tmp_path, is_tls):
    trusted, identity = certificates.new_throwaway() if is_tls else (None, None)
    with listen(tmp_path, identity) as listener, connect(listener, trusted) as connection:
        for offset, length in [(5, 10), (1, len(DATA) - 1), (0, 20_000)]:
            connection.send(offset.to_bytes(4), length.to_bytes(4))
            assert connection.receive(1) == DATA[offset : offset + 1]
            assert connection.is_readable(10)
            assert connection.receive(length - 1) == DATA[offset + 1 : offset + length]
            assert not connection.is_readable()
        listener.close()
        with pytest.raises(OSError, match=r"closed|EOF|decode error"):
            connection.receive(1)


def test_a_certificate_of_another_cluster_is_refused(tmp_path):
    (trusted, _), (_, identity) = certificates.new_throwaway(), certificates.new_throwaway()
    with listen(tmp_path, identity) as listener, pytest.raises(Unavailable, match="certificate"):
        connect(listener, trusted)


def test_a_connection_past_the_limit_waits_its_turn(tmp_path):
    with listen(tmp_path, None, connections_max=1) as listener:
        first, second = connect(listener), connect(listener)
        for connection in (second, first):
            connection.send(bytes(4), (1).to_bytes(4))
        assert first.receive(1) == DATA[:1]
        assert not second.is_readable()
        first.close()
        assert second.receive(1) == DATA[:1]
        second.close()
