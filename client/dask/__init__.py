"""Dask as a YARN application. It needs the extra `howdah[dask]`, here and on the nodes."""

from howdah.client.dask.cluster import YarnCluster

__all__ = ["YarnCluster"]
