"""Joins orders=PATH (`item,customer`) to a small customers=PATH (`customer,name`) in the maps."""

from howdah.mapreduce import BroadcastJoin, KeyValueInput, PairStream


class Buyers(BroadcastJoin):
    inputs = {"orders": KeyValueInput(","), "customers": KeyValueInput(",")}
    how = "left"

    def map_orders(self, item: str, customer: str) -> PairStream:
        yield customer, item

    def join(self, customer: str, item: str, name: str | None) -> PairStream:
        yield name or customer, item
