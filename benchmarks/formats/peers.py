"""One peer's row and null counts for each day of a table of make_table.py.

Usage: peers.py PEER TABLE_DIR

Prints the sum of the null counts, and the seconds that they took once the peer was loaded.
"""

import json
import sys
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from deltalake import DeltaTable


def grouped_count(source: str) -> int:
    days = duckdb.sql(f"SELECT count(*), count(COLUMNS(* EXCLUDE ds)) FROM {source} GROUP BY ds").fetchall()
    return sum(rows - count for rows, *counts in days for count in counts)


def duckdb_footers(table: str) -> int:
    query = f"""SELECT sum(stats_null_count), sum(num_values) FROM parquet_metadata('{table}/*/*.parquet')
        GROUP BY parse_dirpath(file_name), path_in_schema"""
    return sum(nulls for nulls, _ in duckdb.sql(query).fetchall())


def polars_count(frame: Any) -> int:
    days = frame.group_by("ds").agg(pl.len(), pl.exclude("ds").null_count()).collect(engine="streaming")
    return sum(days.drop("ds", "len").sum().row(0))


def deltalake_log(table: str) -> int:
    actions = pl.DataFrame(DeltaTable(table).get_add_actions(flatten=True))
    days = actions.group_by("partition.ds").agg(pl.col("num_records", "^null_count.*$").sum())
    return sum(days.drop("partition.ds", "num_records").sum().row(0))


PEERS: dict[str, Callable[[str], int]] = {
    "duckdb": lambda table: grouped_count(f"read_parquet('{table}/*/*.parquet', hive_partitioning = true)"),
    "duckdb-footers": duckdb_footers,
    "polars": lambda table: polars_count(pl.scan_parquet(table, hive_partitioning=True)),
    "duckdb-delta": lambda table: grouped_count(f"delta_scan('{table}')"),
    "polars-delta": lambda table: polars_count(pl.scan_delta(table)),
    "deltalake": deltalake_log,
}

if __name__ == "__main__":
    peer, table = sys.argv[1:]
    duckdb.sql("SET enable_progress_bar = false; SET autoinstall_known_extensions = false")
    if peer == "duckdb-delta":
        duckdb.load_extension(str(next(Path(str(files("duckdb_extension_delta"))).rglob("*.duckdb_extension"))))
    started = time.perf_counter()
    print(json.dumps({"nulls": PEERS[peer](table), "seconds": time.perf_counter() - started}))
