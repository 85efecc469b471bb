"""Writes a Hive-partitioned folder of Snappy Parquet files with the kinds of column that feature tables have."""

import argparse
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator

FIRST_DAY = datetime(2025, 8, 1, tzinfo=UTC)
ROWS_PER_FILE = 250_000


def words(rng: Generator, rows: int, distinct: int) -> pa.Array:
    picks = (distinct ** rng.random(rows, np.float32)).astype(np.int32) - 1
    return pa.array([f"value-{number}" for number in range(distinct)]).take(picks)


def counts(rng: Generator, rows: int, mean: float) -> pa.Array:
    return pa.array((rng.standard_exponential(rows, np.float32) * mean).astype(np.int64))


def sometimes_null(rng: Generator, values: pa.Array, share: float) -> pa.Array:
    return pa.array(values.to_numpy(), mask=rng.random(len(values), np.float32) < share)


def normal(rng: Generator, rows: int) -> pa.Array:
    return pa.array(rng.standard_normal(rows, np.float32))


def mostly_zero(rng: Generator, rows: int) -> pa.Array:
    return pa.array(rng.standard_exponential(rows, np.float32) * (rng.random(rows, np.float32) < 0.2))


# The columns repeat these twenty. Those marked False have too many values for a dictionary, so Spark would use none.
KINDS: list[tuple[str, bool, Callable[[Generator, int], pa.Array]]] = [
    ("amount", False, lambda rng, rows: pa.array(rng.lognormal(3, 1.5, rows))),
    ("embedding", False, normal),
    ("score", False, lambda rng, rows: pa.array(rng.random(rows, np.float32))),
    ("sparse_score", False, lambda rng, rows: sometimes_null(rng, normal(rng, rows), 0.3)),
    ("sparse_mean", False, lambda rng, rows: sometimes_null(rng, pa.array(rng.standard_normal(rows)), 0.5)),
    ("spend", False, mostly_zero),
    ("item_id", False, lambda rng, rows: pa.array(rng.integers(0, 5_000_000, rows))),
    ("last_seen", False, lambda rng, rows: pa.array(rng.integers(17 * 10**14, 171 * 10**13, rows), pa.timestamp("us"))),
    ("session", False, lambda rng, rows: pa.array(rng.integers(10**9, 10**10, rows)).cast(pa.string())),
    ("price", True, lambda rng, rows: pa.array(np.round(rng.lognormal(2, 0.7, rows), 2))),
    ("ratio", True, lambda rng, rows: pa.array(rng.integers(0, 1001, rows) / 1000)),
    ("clicks_1d", True, lambda rng, rows: counts(rng, rows, 2)),
    ("clicks_7d", True, lambda rng, rows: counts(rng, rows, 12)),
    ("clicks_30d", True, lambda rng, rows: counts(rng, rows, 100)),
    ("orders", True, lambda rng, rows: sometimes_null(rng, counts(rng, rows, 4), 0.2)),
    ("age", True, lambda rng, rows: pa.array(rng.integers(18, 90, rows, np.int32))),
    ("is_active", True, lambda rng, rows: pa.array(rng.random(rows, np.float32) < 0.6)),
    ("is_flagged", True, lambda rng, rows: pa.array(rng.random(rows, np.float32) < 0.01)),
    ("country", True, lambda rng, rows: words(rng, rows, 50)),
    ("category", True, lambda rng, rows: words(rng, rows, 2000)),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for option in ("--rows", "--columns", "--days"):
        parser.add_argument(option, type=int, required=True)
    parser.add_argument("--pyarrow-defaults", action="store_true", help="try a dictionary on every column")
    args = parser.parse_args()
    columns = {f"{KINDS[at % len(KINDS)][0]}_{at // len(KINDS)}": KINDS[at % len(KINDS)] for at in range(args.columns)}
    dictionary = args.pyarrow_defaults or [name for name, (_, few, _) in columns.items() if few]
    rng = np.random.default_rng(1)
    per_day = args.rows // args.days
    for day in range(args.days):
        folder = args.folder / f"ds={FIRST_DAY + timedelta(days=day):%Y-%m-%d}"
        folder.mkdir(parents=True)
        for first in range(0, per_day, ROWS_PER_FILE):
            rows = min(ROWS_PER_FILE, per_day - first)
            table = pa.table({name: make(rng, rows) for name, (_, _, make) in columns.items()})
            pq.write_table(table, folder / f"part-{first}.parquet", use_dictionary=dictionary)


if __name__ == "__main__":
    main()
