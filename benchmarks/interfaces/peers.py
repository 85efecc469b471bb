"""What each job is held against: DuckDB and Polars where they can do it, and otherwise reading the stored cells."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from benchmarks.profiles.peers import DECILES

# Each peer does the job. Where the job has a count as its answer, it returns that, to be compared with featwatch's.
Peers = dict[str, Callable[[], int | None]]


def collect(data: Path) -> Peers:
    def footers() -> int:
        query = f"""SELECT sum(stats_null_count), min(stats_min_value), max(stats_max_value)
            FROM parquet_metadata('{data}/*/*') GROUP BY parse_dirpath(file_name), path_in_schema"""
        return sum(nulls for nulls, *_ in duckdb.sql(query).fetchall())

    def scan() -> int:
        days = pl.scan_parquet(data, hive_partitioning=True).group_by("ds").agg(pl.exclude("ds").null_count())
        return sum(days.collect(engine="streaming").drop("ds").sum().row(0))

    return {"DuckDB": footers, "Polars": scan}


def profile(data: Path) -> Peers:
    """Of the set-ups that the benchmark of profiles tries, this one is the fastest on most shapes."""

    def polars() -> None:
        numbers = pl.selectors.numeric()
        figures = [pl.all().approx_n_unique(), numbers.min(), numbers.max(), numbers.quantile(DECILES, "equiprobable")]
        named = [figure.name.suffix(f" {number}") for number, figure in enumerate(figures)]
        for day in data.iterdir():
            pl.scan_parquet(day, hive_partitioning=False).select(named).collect(engine="in-memory")

    return {"Polars": polars}


def flags(data: Path) -> Any:
    hour = (pl.col("ts") // 3_600_000).alias("hour")
    return pl.scan_parquet(data / "*/*").select(hour, "experiment", "label", pl.col("^f.*$").is_not_null())


def ingest(data: Path, scratch: Path) -> Peers:
    return {"Polars": lambda: flags(data).sink_parquet(scratch / "flags.parquet")}


def query(data: Path, features: list[str]) -> Peers:
    """Both have the presence flags in memory."""
    frame = flags(data).collect().with_columns(pl.col("experiment").cast(pl.Categorical))
    db = duckdb.connect()
    db.from_arrow(frame.select("hour", "experiment", "label", *features).to_arrow()).create("flags")
    counts = frame.lazy().filter(*features).group_by("hour", "experiment", "label").len()
    sql = f"SELECT count(*) FROM flags WHERE {' AND '.join(features)} GROUP BY hour, experiment, label"
    return {
        "Polars": lambda: int(counts.collect()["len"].sum()),
        "DuckDB": lambda: int(db.execute(sql).to_arrow_table()[0].to_numpy().sum()),
    }


def cells(store: Path, *metrics: str) -> Peers:
    db = sqlite3.connect(next(store.glob("*.sqlite")))
    ends = tuple(f"#{metric}".encode() for metric in metrics)
    rows = [row for (row,) in db.execute("SELECT DISTINCT row FROM cells") if row.endswith(ends)]

    def read() -> None:
        for row in rows:
            db.execute("SELECT millis, value FROM cells WHERE row = ?", [row]).fetchall()

    return {"SQLite, reading the cells": read}
