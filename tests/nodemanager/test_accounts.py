import os

import pytest

from howdah.common.config import Config
from howdah.common.errors import AccessDenied, LimitExceeded
from howdah.nodemanager import accounts


def new_accounts(home, first_uid=70_000):
    settings = {
        "howdah.superuser": "owner",
        "howdah.nodemanager.accounts.first-uid": first_uid,
        "howdah.nodemanager.accounts.count": 2,
    }
    return accounts.Accounts(Config(home=home).override(settings), [home])


@pytest.fixture
def unhindered(monkeypatch):
    monkeypatch.setattr(accounts, "_find_obstacle", lambda folders: "")


def test_behind_a_closed_folder_only_the_owner_runs(tmp_path):
    tmp_path.chmod(0o700)
    node = new_accounts(tmp_path)
    assert node.uid_of("owner") is None
    with pytest.raises(AccessDenied, match="cannot enter" if os.geteuid() == 0 else "as root"):
        node.uid_of("ana")


@pytest.mark.usefixtures("unhindered")
def test_nodes_of_one_machine_agree_and_never_reuse_a_uid(tmp_path):
    first, second = new_accounts(tmp_path), new_accounts(tmp_path)
    assert (first.uid_of("ana"), second.uid_of("bo")) == (70_000, 70_001)
    assert (second.uid_of("ana"), first.uid_of("bo")) == (70_000, 70_001)
    with pytest.raises(LimitExceeded, match=r"accounts\.count"):
        new_accounts(tmp_path).uid_of("cy")


@pytest.mark.usefixtures("unhindered")
def test_a_uid_that_the_system_knows_is_passed_over(tmp_path):
    assert new_accounts(tmp_path, first_uid=65_534).uid_of("ana") == 65_535  # After `nobody`.


def test_folders_that_exist_keep_their_permissions(tmp_path):
    tmp_path.chmod(0o700)
    accounts.make_passable(tmp_path / "new/inner")
    modes = [path.stat().st_mode & 0o777 for path in (tmp_path, tmp_path / "new")]
    assert modes == [0o700, 0o711]
