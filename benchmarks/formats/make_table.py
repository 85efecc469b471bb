"""Writes many small Parquet files as OUT_DIR/folder, and the same files as the Delta table OUT_DIR/delta.

Usage: make_table.py OUT_DIR [--files N] [--days N] [--columns N] [--rows N]

OUT_DIR/expected.json has the counts of each day, and OUT_DIR/next the files of one more day.
"""

import argparse
import json
import os
import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Field, Schema, convert_to_deltalake

# Only this many files are generated. The others are copies of them.
VARIANTS = 37


def variant(seed: int, columns: int, rows: int) -> Any:
    rng = np.random.default_rng(seed)
    makers: list[Callable[[], Any]] = [
        lambda: rng.normal(size=rows),
        lambda: rng.integers(10**6, size=rows),
        lambda: rng.normal(size=rows).astype("float32"),
        lambda: np.char.add("category-", rng.integers(40, size=rows).astype(str)),
    ]
    arrays = [pa.array(makers[n % 4](), mask=rng.random(rows) < n % 5 / 10) for n in range(columns)]
    return pa.table(arrays, [f"feature_{number}" for number in range(columns)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    for name, default in {"files": 10_000, "days": 100, "columns": 30, "rows": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    tables = [variant(seed, options.columns, options.rows) for seed in range(VARIANTS)]
    contents = []
    for table in tables:
        pq.write_table(table, sink := pa.BufferOutputStream())
        contents.append(sink.getvalue())

    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    expected = []
    for age in range(options.days, -1, -1):
        day = today - timedelta(days=age)
        folder = options.out / ("folder" if age else "next") / f"ds={day:%F}"
        folder.mkdir(parents=True)
        chosen = [(age * 7 + number) % VARIANTS for number in range(options.files // options.days)]
        for number, index in enumerate(chosen):
            (folder / f"part-{number:05}.snappy.parquet").write_bytes(contents[index])
        nulls = {name: sum(tables[index][name].null_count for index in chosen) for name in tables[0].column_names}
        expected.append({"ts": int(day.timestamp()) * 1000, "rows": len(chosen) * options.rows, "nulls": nulls})
    (options.out / "expected.json").write_text(json.dumps(expected[:-1]))

    shutil.copytree(options.out / "folder", options.out / "delta", copy_function=os.link)
    convert_to_deltalake(options.out / "delta", partition_by=Schema([Field("ds", "string")]), partition_strategy="hive")
    DeltaTable(options.out / "delta").create_checkpoint()


if __name__ == "__main__":
    main()
