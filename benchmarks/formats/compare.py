"""Times featwatch beside its peers on one table of make_table.py, checking every answer.

Usage: compare.py folder|delta TABLE_DIR FEATWATCH
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import write_deltalake
from pyarrow.dataset import partitioning

from benchmarks.shared.processes import python
from benchmarks.shared.results import print_run, print_runs_header
from benchmarks.tables.measure import collect_twice, inspect, peer

# A Delta log has the statistics of only this many columns.
COLUMNS_IN_LOG = 32


def compare(table: Path, featwatch: str, peers: dict[str, str], add: Callable[[Path, Path], object]) -> None:
    """`peers` maps titles to the names in peers.py. `add` puts the files of a partition into a copy of the table."""
    generated = table.parent
    ours = inspect(generated, featwatch, table)
    print_run("featwatch inspect, with minima and maxima", ours, ours)
    with tempfile.TemporaryDirectory(dir=generated) as scratch:
        copy = Path(shutil.copytree(table, Path(scratch, table.name), copy_function=os.link))

        def grow() -> Path:
            add(generated / "next", copy)
            return copy

        collect_twice(featwatch, copy, grow, ours)
    for title, name in peers.items():
        peer(title, python("formats.peers", name, table), ours, is_warm=True)


def folder(generated: Path, featwatch: str) -> None:
    peers = {"DuckDB, grouped count": "duckdb", "DuckDB, parquet_metadata()": "duckdb-footers", "Polars": "polars"}
    compare(generated / "folder", featwatch, peers, lambda new, copy: shutil.copytree(new, copy, dirs_exist_ok=True))


def delta(generated: Path, featwatch: str) -> None:
    def append(new: Path, copy: Path) -> None:
        # Without the scheme, PyArrow reads the partition's column as a dictionary, which deltalake cannot write.
        write_deltalake(copy, pq.read_table(new, partitioning=partitioning(flavor="hive")), mode="append")

    peers = {"DuckDB, grouped count": "duckdb-delta", "Polars": "polars-delta"}
    if len(json.loads((generated / "expected.json").read_text())[0]["nulls"]) <= COLUMNS_IN_LOG:
        peers["deltalake, from the log"] = "deltalake"
    compare(generated / "delta", featwatch, peers, append)


if __name__ == "__main__":
    print_runs_header()
    {"folder": folder, "delta": delta}[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])
