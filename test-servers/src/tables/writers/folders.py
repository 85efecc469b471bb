"""Writes folders of Parquet files with PyArrow, each version with the statistics that a full scan of its rows gives.

Usage: folders.py OUT_DIR [--histories N] [--steps N]
"""

import argparse
import os
import random
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from arrow_rows import BASE, DAYS, EVERY_TYPE, Columns, keep_version, last_written, rows

STRING = pa.string()
INT = pa.int32()
TIMESTAMP = pa.timestamp("us", "UTC")


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / "table"
        self.rng = random.Random(root.name)
        self.files: set[Path] = set()

    def write(self, name: str, columns: Columns, days: list[datetime] = DAYS[:1], count: int = 30, **how: Any) -> Path:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows(self.rng, columns, days, count), file, **how)
        self.files.add(file)
        return file

    def litter(self, name: str, content: bytes | None = None) -> None:
        """Writes a file that is no part of the table. By default it is a Parquet file."""
        self.files.remove(self.write(name, {"litter": INT}))
        if content is not None:
            (self.path / name).write_bytes(content)

    def scan(self, file: Path, names: Callable[[str], str], types: Columns) -> Any:
        table = pq.ParquetFile(file).read()
        table = table.rename_columns([names(name) for name in table.column_names])
        for name in set(types) & set(table.column_names):
            kind = types[name]
            cast = table[name].cast(kind, safe=False) if kind else as_lists(table[name])
            table = table.set_column(table.column_names.index(name), name, cast)
        for key, _, text in (part.partition("=") for part in file.parent.relative_to(self.path).parts if "=" in part):
            found = None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)
            table = table.drop_columns([name for name in table.column_names if name == key.lower()])
            table = table.append_column(key.lower(), pa.array([found] * len(table), STRING))
        return table

    def expect(
        self,
        keys: list[str],
        grain: str | None = "day",
        names: Callable[[str], str] = str,
        types: Columns | None = None,
        **more: Any,
    ) -> None:
        """`names` and `types` are those that the files' columns should end up with.

        Of a column whose type is None, only the nulls are compared.
        """
        tables = [self.scan(file, names, types or {}) for file in self.files]
        whole = pa.concat_tables(tables, promote_options="permissive")
        keep_version(self.root, whole, keys, grain or last_written(self.files), is_folder=True, **more)


def as_lists(column: Any) -> Any:
    """Values without an order in place of those of `column`."""
    return pa.array([None if found is None else [] for found in column.to_pylist()], pa.list_(INT))


def dataset(root: Path, keys: Columns, grain: str, columns: Columns = BASE, **how: Any) -> None:
    """A folder as PyArrow itself lays it out."""
    table = rows(random.Random(root.name), {**columns, **keys}, DAYS)
    options = ds.ParquetFileFormat().make_write_options(**how)
    layout = {"partitioning": list(keys), "partitioning_flavor": "hive", "max_rows_per_group": 8}
    ds.write_dataset(table, root / "table", format="parquet", file_options=options, **layout)
    keep_version(root, table, keys, grain, is_folder=True)


def messy(folder: Folder) -> None:
    first, second, third = (f"ds={day:%F}" for day in DAYS[:3])
    for name in ("000000_0", "part-00001-3f2a.c000", "data", "old.parquet.gz", "batch 1/a%20b.PARQUET"):
        folder.write(f"{first}/{name}", BASE)
    folder.write(f"{second.upper()}/hr=03/part-0.parquet", BASE)
    folder.write(f"{second}/part-0.parquet", {**BASE, "ds": STRING}, DAYS[4:])
    folder.write(f"{third.replace('-', '%2D')}/_shard=1/part-0.parquet", BASE)
    folder.write(f"ds={DAYS[3]:%F}/no-rows.parquet", BASE, count=0)
    folder.write("ds=__HIVE_DEFAULT_PARTITION__/part-0.parquet", BASE)
    folder.write("ds=latest/part-0.parquet", BASE, count=7)
    folder.write("not-yet-partitioned.parquet", {**BASE, "ds": STRING}, DAYS[2:])
    for name in ("_metadata", "_temporary/0/a.parquet", f"{first}/.hive-staging/0", f"{first}/b.parquet._COPYING_"):
        folder.litter(name)
    for name in ("_SUCCESS", f"{first}_$folder$", f"{first}/empty.parquet"):
        folder.litter(name, b"")
    for name in ("README", "notes.txt", f"{first}/.000000_0.crc"):
        folder.litter(name, b"something else")
    (folder.path / f"ds={DAYS[4]:%F}").mkdir()
    folder.expect(["ds", "hr", "_shard"])


def differing(folder: Folder) -> None:
    """Each column's types in three files that no guess looks at, and the type that holds them all."""
    changes = {
        "count": ([INT, pa.int64(), pa.uint32()], pa.int64()),
        "hash": ([pa.uint64(), pa.int64(), INT], pa.decimal128(20, 0)),
        "ratio": ([INT, pa.float32(), pa.float64()], pa.float64()),
        "price": ([pa.decimal128(9, 2), pa.decimal128(20, 4), INT], pa.decimal128(20, 4)),
        "seen": ([pa.date32(), pa.timestamp("ms"), pa.timestamp("ns")], pa.timestamp("us")),
        "sparse": ([pa.null(), STRING, pa.null()], STRING),
        "clash": ([STRING, pa.int64(), pa.list_(INT)], None),
    }
    members = [pa.struct([("a", INT)]), pa.null(), pa.struct([("b", STRING), ("a", INT)])]
    for number in range(40):
        name = f"ds={DAYS[number // 8]:%F}/{number:02}.parquet"
        odd = {11: 0, 17: 1, 28: 2}.get(number)
        if odd is None:
            folder.write(name, BASE)
        else:
            columns = {column: kinds[odd] for column, (kinds, _) in changes.items()}
            folder.write(name, {"LABEL": STRING, **columns, "user": members[odd], f"only_{odd}": INT})
    folder.expect(["ds"], names=str.lower, types={column: united for column, (_, united) in changes.items()})


def twins(folder: Folder) -> None:
    folder.write(f"ds={DAYS[0]:%F}/0.parquet", {"x": INT, "X": STRING})
    folder.write(f"ds={DAYS[1]:%F}/0.parquet", {"X": STRING})
    folder.expect(["ds"])


def history(folder: Folder, steps: int, layout: str) -> None:
    """Random changes to a folder that is partitioned by `ds`, placed by its column `ts`, or neither."""
    rng = folder.rng
    columns = {**BASE, "ts": TIMESTAMP}

    def add(name: str) -> Path:
        days = rng.sample(DAYS, rng.choice([1, 1, 2]) if layout == "ts" else 1)
        return folder.write(f"ds={days[0]:%F}/" * (layout == "ds") + f"{name}.parquet", columns, days, 10)

    for number in range(4):
        add(f"first-{number}")
    for step in range(steps):
        victim = rng.choice(sorted(folder.files))
        match rng.choice(["add"] * 4 + ["backdate", "rewrite", "remove", "remove", "compact", "columns"]):
            case "backdate":
                os.utime(add(str(step)), (0, DAYS[-1].timestamp()))
            case "rewrite":
                pq.write_table(pq.ParquetFile(victim).read().slice(1), victim)
            case "remove" if len(folder.files) > 2 and last_written([victim]) < last_written(folder.files):
                victim.unlink()
                folder.files.remove(victim)
            case "compact":
                merged = sorted(file for file in folder.files if file.parent == victim.parent)[:3]
                whole = pa.concat_tables([pq.ParquetFile(f).read() for f in merged], promote_options="permissive")
                pq.write_table(whole, victim.with_name(f"{step}.parquet"))
                folder.files = folder.files - set(merged) | {victim.with_name(f"{step}.parquet")}
                for file in merged:
                    file.unlink()
            case "columns":
                columns = {**BASE, "ts": TIMESTAMP, **rng.choice([{f"f{step}": STRING}, {"clicks": pa.int64()}])}
                add(str(step))
                columns = rng.choice([columns, {**BASE, "ts": TIMESTAMP}])
            case _:
                add(str(step))
        folder.expect(["ds"], "day" if layout else None, time_column="ts" if layout == "ts" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--histories", type=int, default=0)
    parser.add_argument("--steps", type=int, default=25)
    options = parser.parse_args()
    out = options.out.resolve()
    for number in range(options.histories):
        history(Folder(out / f"history_{number}"), options.steps, ["ds", "ts", "ds", ""][number % 4])
    if options.histories:
        return
    more = {"unsigned": pa.uint32(), "clock": pa.time64("us"), "category": pa.dictionary(INT, STRING)}
    dataset(out / "every_type", {"ds": STRING, "country": STRING}, "day", {**EVERY_TYPE, **more})
    dataset(out / "no_statistics", {"ds": STRING}, "day", EVERY_TYPE, write_statistics=False)
    dataset(out / "int96", {"date": pa.date32()}, "day", EVERY_TYPE, use_deprecated_int96_timestamps=True)
    dataset(out / "day_number", {"country": STRING, "day_number": INT}, "day")
    dataset(out / "hours", {"ds": STRING, "hr": STRING}, "hour")
    dataset(out / "in_parts", {"year": INT, "month": INT, "day": INT}, "day")
    dataset(out / "midnights", {"midnight": pa.timestamp("us")}, "day")
    for case in (messy, differing, twins):
        case(Folder(out / case.__name__))


if __name__ == "__main__":
    main()
