"""Times `explain` beside DuckDB's grouped counts of every column and every pair of columns.

Usage: compare.py FEATWATCH [ROWS]

The table is the New York flights of 2013 (nycflights13, CC0), repeated up to ROWS over 8 days. It has 20 columns besides the
one that breaks. DuckDB gets its numbers already cut into ten bins.
"""

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import polars as pl

from benchmarks.profiles.grouped import flights
from benchmarks.shared.processes import median_run
from benchmarks.shared.results import print_header, print_row

DAYS = 8
LAST_DAY = f"2025-08-{DAYS:02}"
BROKEN = {"carrier": "UA", "origin": "LGA"}
CATEGORIES = ["carrier", "origin", "dest", "hour", "minute", "weekday", "is_late", "is_long", "maker", "shard"]
CATEGORIES += ["series"]
AMOUNTS = ["dep_time", "sched_dep_time", "dep_delay", "arr_time", "sched_arr_time", "arr_delay", "flight", "air_time"]
AMOUNTS += ["distance"]


def write_day(folder: Path, day: int, rows: pl.DataFrame) -> None:
    is_broken = pl.all_horizontal(pl.col(name) == value for name, value in BROKEN.items()) & (day == DAYS)
    rows = rows.with_columns(
        weekday=pl.col("ts").dt.weekday(),
        is_late=pl.col("arr_delay") > 15,
        is_long=pl.col("distance") > 1000,
        maker=pl.col("tailnum").str.tail(1),
        shard=pl.col("flight") % 16,
        series=pl.col("tailnum").str.head(2),
        fare=pl.when(~is_broken).then(pl.col("distance") * 0.17),
    )
    (folder / f"ds=2025-08-{day:02}").mkdir(parents=True)
    rows.select(*CATEGORIES, *AMOUNTS, "fare").write_parquet(folder / f"ds=2025-08-{day:02}/0.parquet")


def duckdb_seconds(folder: Path) -> dict[str, float]:
    """The times of two set-ups: one query with grouping sets, and a query for each grouping on a table in memory."""
    table = f"read_parquet('{folder}/*/*.parquet', hive_partitioning = true)"
    extremes = ", ".join(f"[min({name}), max({name})]" for name in AMOUNTS)
    (ends,) = duckdb.sql(f"select {extremes} from {table}").fetchall()
    bins = [
        f"(({name} - {low}) * 10 // {high - low})::tinyint {name}"
        for name, (low, high) in zip(AMOUNTS, ends, strict=True)
    ]
    rows = f"select {', '.join(CATEGORIES + bins)}, ds = '{LAST_DAY}' now, fare is null bad from {table}"
    names = CATEGORIES + AMOUNTS
    groupings = [", ".join(("now", "bad", *some)) for size in (1, 2) for some in itertools.combinations(names, size)]
    sets = ", ".join(f"({grouping})" for grouping in groupings)
    columns = ", ".join(["now", "bad", *names])
    one_by_one = [
        f"create or replace temp table counts as select {it}, count(*) from rows group by all" for it in groupings
    ]
    set_ups = {
        "a query for each": [f"create temp table rows as {rows}", *one_by_one],
        "grouping sets": [
            f"create temp table sets as select {columns}, count(*) from ({rows}) group by grouping sets ({sets})"
        ],
    }
    seconds = {}
    for name, queries in set_ups.items():
        started = time.perf_counter()
        for query in queries:
            duckdb.execute(query)
        seconds[name] = time.perf_counter() - started
    return seconds


def main(featwatch: str, count: int, folder: Path) -> None:
    rows = flights(count)
    for day in range(1, DAYS + 1):
        write_day(folder, day, rows.gather_every(DAYS, day - 1))
    del rows
    ours = median_run([featwatch, "--json", "explain", folder, "--column", "fare"])
    assert [cause["slice"] for cause in ours.json["causes"]] == [BROKEN], ours.json
    print_header(f"{count:,} rows", "Engine", "Seconds", "Ratio", "Peak MB")
    print_row("featwatch" + " (sampled)" * ours.json["sampled"], ours.seconds, 1, round(ours.megabytes))
    for name, seconds in duckdb_seconds(folder).items():
        print_row(f"DuckDB, {name}", seconds, seconds / ours.seconds, "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        duckdb.execute("set enable_progress_bar = false")
        main(os.path.abspath(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 10_000_000, Path(scratch))
