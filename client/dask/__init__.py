"""Dask as a YARN application. It needs the extra `howdah[dask]`, here and on the nodes."""

from howdah.common.extras import optional

optional("distributed", "dask")

from howdah.client.dask.cluster import YarnCluster  # noqa: E402

__all__ = ["YarnCluster"]
