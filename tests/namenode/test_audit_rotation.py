import json

from howdah.common import daemon
from howdah.common.rpc.server import Caller
from howdah.common.security.authority import Principal
from howdah.namenode.audit import Audit
from howdah.proto import namenode_pb2 as pb


def test_the_audit_log_rotates_and_loses_no_line(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "_LOG_BYTES_MAX", 1000)
    audit = Audit(tmp_path / "audit.log", "all")
    paths = [f"/line\n{number}" for number in range(25)]
    for path in paths:
        audit.record(pb.MkdirsRequest(path=path), Caller(Principal("ana")), pb.Answer())
    oldest_first = sorted(tmp_path.iterdir(), reverse=True)
    lines = [line for file in oldest_first for line in file.read_text().splitlines()]
    assert len(oldest_first) == 3
    assert [json.loads(line)["path"] for line in lines] == paths
