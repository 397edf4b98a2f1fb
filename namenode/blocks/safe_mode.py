"""While it is on, no client changes anything, and no replica is copied or deleted for repair."""

import math

from howdah.common.fs_errors import SafeMode, StartingUp
from howdah.namenode.blocks.census import Census
from howdah.namenode.blocks.nodes import Nodes
from howdah.namenode.state.editor import Clock

#: With enough blocks reported, how long a start waits for the rest of the known DataNodes.
STRAGGLER_PATIENCE_S = 5.0
#: For this long after a start, clients are told to retry rather than to give up.
STARTUP_S = 30.0
_BY_OPERATOR = "It was turned on manually; `hdfs dfsadmin -safemode leave` turns it off."


class SafeModeSwitch:
    def __init__(self, census: Census, nodes: Nodes, threshold: float, clock: Clock) -> None:
        self._census, self._nodes, self._threshold, self._clock = census, nodes, threshold, clock
        self._started_s = self._listening_since_s = clock.elapsed_s()
        self._is_automatic = True
        #: Why it is on. Empty means that it is off.
        self.reason = ""
        self.review()

    @property
    def is_starting(self) -> bool:
        return self._is_automatic and self._clock.elapsed_s() - self._started_s < STARTUP_S

    @property
    def needs_operator(self) -> bool:
        nodes = list(self._nodes)
        has_heard_all = bool(nodes) and all(node.has_reported for node in nodes)
        return bool(self.reason) and (has_heard_all or not self._is_automatic)

    def switch(self, on: bool) -> None:
        self._is_automatic = False
        self.reason = _BY_OPERATOR if on else ""

    def take_over(self, is_warm: bool) -> None:
        """A standby that has heard from every DataNode has nothing to wait for."""
        self._is_automatic, self._started_s = True, self._clock.elapsed_s()
        if is_warm:
            self.switch(on=False)
        self.review()

    def review(self) -> None:
        if not self._is_automatic:
            return
        counts = self._census.count(lambda node: True)[self._census.settled()]
        reported, needed = int((counts > 0).sum()), math.ceil(len(counts) * self._threshold)
        is_patient = self._clock.elapsed_s() - self._listening_since_s < STRAGGLER_PATIENCE_S
        if reported < needed:
            self.reason = (
                f"DataNodes have reported {reported:,} of {len(counts):,} blocks, and it turns off "
                f"at {needed:,}. Start the missing DataNodes; if they are gone for good, run "
                "`hdfs dfsadmin -safemode leave`, then `hdfs fsck /`."
            )
        elif is_patient and not self._nodes.all_have_reported():
            self.reason = "It has just started, and turns off once its DataNodes have reported."
        else:
            self.switch(on=False)

    def require_off(self, action: str, path: str = "") -> None:
        if self.reason:
            what = f"{action} {path}".rstrip()
            refusal = StartingUp if self.is_starting else SafeMode
            raise refusal(f"Cannot {what}. Name node is in safe mode. {self.reason}")
