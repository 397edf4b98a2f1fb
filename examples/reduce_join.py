"""Joins orders=PATH (`item,customer`) to customers=PATH (`customer,name`) in the reducers."""

from howdah.mapreduce import KeyValueInput, PairStream, ReduceJoin


class Buyers(ReduceJoin):
    inputs = {"orders": KeyValueInput(","), "customers": KeyValueInput(",")}
    how = "outer"
    reducers = "auto"

    def map_orders(self, item: str, customer: str) -> PairStream:
        yield customer, item

    def join(self, customer: str, item: str | None, name: str | None) -> PairStream:
        yield name or customer, item
