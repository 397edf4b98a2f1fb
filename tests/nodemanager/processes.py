"""For tests that look for processes which should be gone."""

import psutil

from howdah.testing.cluster import wait_until

#: Leaves three sleepers: in the background, in another session, and orphaned in another session.
#: They and the shell write their ids to the file $1, which appears once all four exist.
SCATTER = """
sleep 600 & echo $! > "$1.new"
setsid sleep 600 & echo $! >> "$1.new"
(setsid sh -c 'trap "" TERM; exec sleep 600' & echo $! >> "$1.new")
echo $$ >> "$1.new"; mv "$1.new" "$1"
"""


def scattered(path):
    wait_until(path.exists, "the container to start its processes")
    return [int(pid) for pid in path.read_text().split()]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(pids):
    wait_until(lambda: not any(map(is_alive, pids)), f"processes {pids} to end")
