import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.common.config import Config
from howdah.common.errors import Unauthenticated
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import TOKEN_FILE, Credentials
from howdah.common.security.tokens import Token
from howdah.common.writable import pack_vint, unpack_vint
from howdah.deploy import setup


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def authority(clock):
    return Authority({1: b"key"}, "owner", {"staff": ["alice"]}, clock)


@given(st.integers(-(2**63), 2**63 - 1))
def test_vints_round_trip(value):
    packed = pack_vint(value)
    assert unpack_vint(packed, 0) == (value, len(packed))


def test_vints_are_hadoops():
    assert [pack_vint(n).hex() for n in (127, 128, -112, -113)] == ["7f", "8f80", "90", "8770"]


def test_a_token_names_its_user(authority):
    alice = authority.authenticate(authority.issue("alice", 10))
    assert (alice.user, alice.groups, alice.is_superuser) == ("alice", {"staff"}, False)
    assert not authority.authenticate(authority.issue("owner", 10)).is_daemon


def test_a_token_expires_even_after_it_was_accepted(authority, clock):
    token = authority.issue("alice", 10)
    authority.authenticate(token)
    clock.now += 11
    with pytest.raises(Unauthenticated, match="expired"):
        authority.authenticate(token)


def test_revoking_spares_later_tokens(authority):
    token = authority.issue("alice", 10)
    authority.revoke("alice", 1000_000)
    with pytest.raises(Unauthenticated, match="revoked"):
        authority.authenticate(token)
    assert authority.authenticate(authority.issue("alice", 10)).user == "alice"


def test_an_edited_token_is_refused(authority):
    identifier, password = Token.decode(authority.issue("alice", 10))
    with pytest.raises(Unauthenticated, match="not from this cluster"):
        authority.authenticate(Token(identifier._replace(user="owner"), password).encode())


@given(st.text())
def test_any_other_text_is_refused(text):
    with pytest.raises(Unauthenticated):
        Authority.generate("owner").authenticate(text)


def test_a_capability_serves_one_purpose_for_a_time(authority, clock):
    sealed = authority.seal("block", b"17", 10)
    assert authority.unseal("block", sealed) == b"17"
    for purpose, presented in [("shuffle", sealed), ("block", sealed[:-1]), ("block", b"")]:
        with pytest.raises(Unauthenticated):
            authority.unseal(purpose, presented)
    clock.now += 11
    with pytest.raises(Unauthenticated, match="expired"):
        authority.unseal("block", sealed)


def test_the_owner_renews_without_noticing(tmp_path):
    config = setup.prepare(Config.load(tmp_path))
    authority = Authority.load(config)
    (tmp_path / TOKEN_FILE).write_text(authority.issue(authority.superuser, -1))
    assert authority.authenticate(Credentials.load(config).token()).is_superuser
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "credentials").iterdir()} == {0o600}
