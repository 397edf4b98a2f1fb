from types import SimpleNamespace

from howdah.datanode.commands import Commands
from howdah.datanode.reports import News, State
from howdah.proto.datanode_pb2 import HeartbeatResponse


def test_a_deletion_is_reported_though_a_late_writer_has_made_the_replica_since():
    replicas = {}
    store = SimpleNamespace(summary=replicas.get, delete=lambda it, stamp: news.changed(it))
    news = News(store, lambda: None)
    commands = Commands(store, news, None, 0)
    commands.start(HeartbeatResponse(delete_ids=[7], delete_stamps=[9]))
    commands.wait_for_deletions()
    replicas[7] = SimpleNamespace(stamp=8, length=1, state=State.FINALIZED, is_corrupt=False)

    report = news.take()
    assert (report.deleted_ids, report.block_ids) == ([7], [7])
    news.changed(7)
    assert not news.take().deleted_ids
