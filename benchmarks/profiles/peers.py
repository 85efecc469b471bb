"""Profiles a folder of make_table.py with a peer.

Usage: peers.py SETUP FOLDER [DAYS]

Each set-up gives every column's distinct count and, unless it is text, its minimum, deciles and maximum, which are also
an equal-depth histogram. It prints its seconds without Python's start-up, and its figures for the first day.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

DECILES = [step / 10 for step in range(1, 10)]

Figures = dict[str, Any]


def slices(day: Path, width: int) -> Iterator[list[tuple[str, pl.DataType]]]:
    """Cuts the columns into groups of `width`, each of which gets one query."""
    columns = list(pl.read_parquet_schema(next(day.iterdir())).items())
    return (columns[first : first + width] for first in range(0, len(columns), width))


def with_polars(deciles: Callable[[pl.Expr], pl.Expr], engine: Any, width: int, day: Path) -> Figures:
    figures: Figures = {}
    frame = pl.scan_parquet(day, hive_partitioning=False)
    for columns in slices(day, width):
        wanted = []
        for name, kind in columns:
            column = pl.col(name).cast(pl.UInt8) if kind == pl.Boolean else pl.col(name).to_physical()
            # Polars counts null as a value.
            wanted.append((column.approx_n_unique() - column.has_nulls()).alias(f"{name} distinct"))
            if kind != pl.String:
                wanted += [column.min().alias(f"{name} min"), column.max().alias(f"{name} max")]
                wanted.append(deciles(column).alias(f"{name} deciles"))
        figures |= frame.select(wanted).collect(engine=engine).row(0, named=True)
    return figures


def with_duckdb(deciles: str, width: int, day: Path) -> Figures:
    figures: Figures = {}
    for columns in slices(day, width):
        wanted = {}
        for name, kind in columns:
            column = f"{name}::tinyint" if kind == pl.Boolean else f"epoch_us({name})" if kind.is_temporal() else name
            wanted[f"{name} distinct"] = f"approx_count_distinct({column})"
            if kind != pl.String:
                wanted |= {f"{name} min": f"min({column})", f"{name} max": f"max({column})"}
                wanted[f"{name} deciles"] = f"{deciles}({column}, {DECILES})"
        query = f"select {', '.join(wanted.values())} from read_parquet(?, hive_partitioning = false)"
        figures |= zip(wanted, duckdb.execute(query, [f"{day}/*.parquet"]).fetchall()[0], strict=True)
    return figures


def selected(column: pl.Expr) -> pl.Expr:
    return column.quantile(DECILES, "equiprobable")


def sketched(column: pl.Expr) -> pl.Expr:
    return column.approx_quantile(DECILES, method="kll", error=0.01)


SETUPS: dict[str, Callable[[Path], Figures]] = {
    "Polars, quantile, 20 columns": partial(with_polars, selected, "in-memory", 20),
    "Polars, quantile, 100 columns": partial(with_polars, selected, "in-memory", 100),
    "Polars, quantile, 500 columns": partial(with_polars, selected, "in-memory", 500),
    "Polars, quantile, all columns": partial(with_polars, selected, "in-memory", 3000),
    "Polars, quantile, streaming": partial(with_polars, selected, "streaming", 20),
    "Polars, approx_quantile": partial(with_polars, sketched, "in-memory", 100),
    "Polars, approx_quantile, streaming": partial(with_polars, sketched, "streaming", 100),
    "DuckDB, approx_quantile": partial(with_duckdb, "approx_quantile", 50),
    "DuckDB, quantile_disc": partial(with_duckdb, "quantile_disc", 50),
    "DuckDB, reservoir_quantile, 50 columns": partial(with_duckdb, "reservoir_quantile", 50),
    "DuckDB, reservoir_quantile, 500 columns": partial(with_duckdb, "reservoir_quantile", 500),
}

if __name__ == "__main__":
    setup, folder, *limit = sys.argv[1:]
    duckdb.execute("set enable_progress_bar = false; set parquet_metadata_cache = true")
    started = time.perf_counter()
    days = [SETUPS[setup](day) for day in sorted(Path(folder).glob("ds=*"))[: int(limit[0]) if limit else None]]
    json.dump({"seconds": time.perf_counter() - started, "figures": days[0]}, sys.stdout)
