"""A small table of orders, by day."""

import random

import pyarrow as pa
from command import day

SCHEMA = pa.schema({"ds": pa.date32(), "id": pa.int64(), "country": pa.string(), "price": pa.float64()})


def orders(ago, broken=(), count=2000):
    """The prices of the `broken` countries are null."""
    rng = random.Random(ago)
    countries = rng.choices(["NO", "FR", "IN"], [1, 3, 6], k=count)
    prices = [None if country in broken else rng.uniform(1, 100) for country in countries]
    return pa.table([[day(ago)] * count, range(count), countries, prices], schema=SCHEMA)


def history():
    return pa.concat_tables(orders(ago) for ago in range(2, 16))
