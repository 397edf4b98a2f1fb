"""A policy is only an order: which queue goes next, and which application within it."""

from howdah.resourcemanager.scheduler.config import QueueConfig
from howdah.resourcemanager.scheduler.model import Rank, Tenant

#: Stands in for a weight of 0, so that such a queue gets only what no other wants.
WEIGHT_MIN = 1e-9


class Policy:
    """Capacity, and with its single queue FIFO: the queue that is furthest below its weight goes
    first, and within it the highest priority and then the oldest application."""

    ranks_tenants_by_use = False

    def rank_queue(self, config: QueueConfig, share: float) -> Rank:
        return (share / (config.weight or WEIGHT_MIN), -config.weight)

    def rank_tenant(self, tenant: Tenant, share: float) -> Rank:
        return (-tenant.priority, tenant.number)


class Fair(Policy):
    """Queues below their minimum go before all others, and applications of one priority level
    their dominant shares."""

    ranks_tenants_by_use = True

    def rank_queue(self, config: QueueConfig, share: float) -> Rank:
        if share < config.minimum:
            return (0, share / config.minimum)
        return (1, share / (config.weight or WEIGHT_MIN))

    def rank_tenant(self, tenant: Tenant, share: float) -> Rank:
        return (-tenant.priority, share, tenant.number)


POLICIES = {"fifo": Policy(), "capacity": Policy(), "fair": Fair()}
