"""The namespace, through restarts and snapshots, against a dict of paths."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from howdah.common.fs_errors import SnapshotError
from howdah.namenode.state import block_table, folder, inodes, namespace
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import BLOCK, World

ROOTS = ["/s", "/t"]  # Snapshottable, unlike /u.
FOLDER = None
paths = st.builds(
    lambda top, names: "/".join([top, *names]),
    st.sampled_from(["/s", "/s", "/t", "/u"]),
    st.lists(st.sampled_from("ab"), min_size=1, max_size=2),
)
picks = st.integers(0, 99)
sizes = st.sampled_from([0, 7, BLOCK, BLOCK + 7])
snapshots = st.tuples(st.sampled_from(ROOTS), st.sampled_from("xyz"))


def parent(path):
    return path.rpartition("/")[0]


class Namespace(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(["/a"], {"dfs.replication": 1})
        self.tree = {}  # A file's length, by path.
        self.snapshots = {}

    @initialize()
    def lay_out(self):
        for top in [*ROOTS, "/u"]:
            self.world.mkdir(top)
            self.world.call(pb.SetQuotaRequest(path=top, space_quota=2**40))
            self.tree[top] = FOLDER
            self.put(f"{top}/a/a", BLOCK + 7)
        for root in ROOTS:
            self.world.call(pb.AllowSnapshotRequest(path=root))

    def under(self, top):
        return {p[len(top) :]: v for p, v in self.tree.items() if f"{p}/".startswith(f"{top}/")}

    def pick(self, number, files_only=True):
        found = [p for p, v in self.tree.items() if parent(p) and not (files_only and v is FOLDER)]
        return found[number % len(found)] if found else None

    def expect(self, succeeds, act, error=OSError):
        if succeeds:
            act()
        else:
            with pytest.raises(error):
                act()
        return succeeds

    @rule(path=paths)
    def mkdir(self, path):
        is_free = self.tree.get(path) is FOLDER and self.tree.get(parent(path)) is FOLDER
        if self.expect(is_free, lambda: self.world.mkdir(path)):
            self.tree |= {parent(path): FOLDER, path: FOLDER}

    @rule(path=paths, size=sizes)
    def put(self, path, size):
        is_free = self.tree.get(path, 0) is not FOLDER and self.tree.get(parent(path)) is FOLDER
        if self.expect(is_free, lambda: self.world.put(path, size, flags=pb.OVERWRITE)):
            self.tree |= {parent(path): FOLDER, path: size}

    @rule(path=paths)
    def delete(self, path):
        assert self.world.delete(path) == (path in self.tree)
        for rest in self.under(path):
            del self.tree[path + rest]

    @rule(number=picks, new=paths)
    def rename(self, number, new):
        source = self.pick(number, files_only=False) or "/s/none"
        is_free = new not in self.tree and self.tree.get(parent(new), 0) is FOLDER
        is_valid = source in self.tree and is_free and not new.startswith(f"{source}/")
        if self.expect(is_valid, lambda: self.world.rename(source, new)):
            self.tree |= {new + rest: self.tree.pop(source + rest) for rest in self.under(source)}

    @rule(number=picks)
    def append(self, number):
        if path := self.pick(number):
            self.tree[path] += self.world.append(path, 5)

    @rule(number=picks, size=sizes)
    def truncate(self, number, size):
        if path := self.pick(number):
            self.tree[path] = min(size, self.tree[path])
            self.world.call(pb.TruncateRequest(path=path, new_length=self.tree[path]))
            self.world.exchange()

    @rule(first=picks, second=picks)
    def concat(self, first, second):
        target, source = self.pick(first), self.pick(second)
        if target != source and parent(target) == parent(source):
            self.world.call(pb.ConcatRequest(target=target, sources=[source]))
            self.tree[target] += self.tree.pop(source)

    @rule(key=snapshots)
    def take_snapshot(self, key):
        request = pb.CreateSnapshotRequest(path=key[0], name=key[1])
        if self.expect(key not in self.snapshots, lambda: self.world.call(request), SnapshotError):
            self.snapshots[key] = self.read(key[0])

    @rule(key=snapshots)
    def delete_snapshot(self, key):
        request = pb.DeleteSnapshotRequest(path=key[0], name=key[1])
        self.expect(key in self.snapshots, lambda: self.world.call(request), SnapshotError)
        self.snapshots.pop(key, None)

    @rule(with_image=st.booleans())
    def restart(self, with_image):
        before = self.read("")
        if with_image:
            self.world.checkpoint()
        self.world.restart()
        assert self.read("") == before

    def read(self, top):
        """By path: the length, the id, the time, and which bytes of which blocks."""
        found = {}
        for entry in self.world.call(
            pb.GetListingRequest(path=top or "/", need_location=True)
        ).listing.entries:
            name, is_folder = f"/{entry.name.decode()}", entry.file_type == entry.IS_DIR
            blocks = [(b.block.block_id, b.block.num_bytes) for b in entry.locations.blocks]
            assert sum(size for _, size in blocks) == entry.length
            assert all(block.locations for block in entry.locations.blocks)
            length = FOLDER if is_folder else entry.length
            found[name] = (length, entry.file_id, entry.modification_time_ms, blocks)
            if is_folder:
                found |= {name + rest: facts for rest, facts in self.read(top + name).items()}
        return found

    @invariant()
    def agrees(self):
        self.world.run()
        assert {path: facts[0] for path, facts in self.read("").items()} == self.tree
        for root in ROOTS:
            taken = sorted(name for top, name in self.snapshots if top == root)
            assert self.world.ls(f"{root}/.snapshot") == taken
        for (root, name), content in self.snapshots.items():
            assert self.read(f"{root}/.snapshot/{name}") == content


@pytest.mark.parametrize("examples", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_the_namespace_agrees_with_a_model(examples):
    run_state_machine_as_test(Namespace, settings=settings(max_examples=examples))


def test_so_do_its_ways_with_large_trees_and_folders(monkeypatch):
    for module in block_table, inodes, namespace:
        monkeypatch.setattr(module, "FEW_ROWS", 0)
    monkeypatch.setattr(folder, "PAGE_ENTRIES_MAX", 2)
    run_state_machine_as_test(Namespace, settings=settings(max_examples=20))
