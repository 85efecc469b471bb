"""Writes Delta tables with the deltalake package, each version with the statistics that a full scan of its rows gives.

Usage: delta.py OUT_DIR [--histories N] [--steps N]
"""

import argparse
import random
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
from arrow_rows import BASE, DAYS, EVERY_TYPE, Columns, keep_version, last_written, rows
from deltalake import DeltaTable, QueryBuilder, write_deltalake

STRING = pa.string()
INT = pa.int32()
TIMESTAMP = pa.timestamp("us", "UTC")


class Table:
    def __init__(
        self, root: Path, keys: Columns, columns: Columns = BASE, grain: str = "day", **properties: str
    ) -> None:
        self.root = root
        self.path = root / "table"
        self.rng = random.Random(root.name)
        self.keys = list(keys)
        self.columns = {**columns, **keys}
        self.grain = grain
        self.time_column = "ts" if "ts" in columns and not keys and grain else None
        configuration = {f"delta.{name}": setting for name, setting in properties.items()}
        write_deltalake(self.path, self.rows(DAYS), partition_by=self.keys, configuration=configuration)
        self.append(DAYS[-1:])

    @property
    def delta(self) -> Any:
        return DeltaTable(self.path)

    def rows(self, days: list[datetime]) -> Any:
        return rows(self.rng, self.columns, days, 12)

    def append(self, days: list[datetime]) -> None:
        write_deltalake(self.path, self.rows(days), mode="append", schema_mode="merge")

    def expect(self) -> None:
        whole = pa.table(QueryBuilder().register("t", self.delta).execute("SELECT * FROM t").read_all())
        grain = self.grain or last_written(self.path.glob("_delta_log/*.json"))
        keep_version(self.root, whole, self.keys, grain, time_column=self.time_column)

    def checkpoint(self) -> None:
        """Leaves nothing of the log but a checkpoint."""
        self.delta.create_checkpoint()
        for commit in self.path.glob("_delta_log/*.json"):
            commit.unlink()
        self.expect()

    def change(self, step: int) -> None:
        rng = self.rng
        day = self.rng.choice(DAYS)
        match rng.choice(["append"] * 4 + ["overwrite", "delete", "update", "merge", "compact", "other"]):
            case "overwrite" if self.keys:
                write_deltalake(self.path, self.rows([day]), mode="overwrite", predicate=f"ds = '{day:%F}'")
            case "delete":
                self.delta.delete(rng.choice(["id % 7 = 0", f"ds = '{day:%F}'"]))
            case "update":
                self.delta.update({"label": "NULL"}, predicate=f"ds = '{day:%F}' AND id % 3 = 0")
            case "merge":
                merge = self.delta.merge(self.rows([day]), "t.id = s.id", source_alias="s", target_alias="t")
                merge.when_matched_update_all().when_not_matched_insert_all().execute()
            case "compact":
                self.delta.optimize.compact()
                self.delta.create_checkpoint()
            case "other" if step % 2:
                self.delta.restore(rng.randrange(self.delta.version()))
            case "other":
                self.columns[f"f{step}"] = STRING
                self.append([day])
            case _:
                self.append(rng.sample(DAYS, rng.choice([1, 1, 2])))
        self.columns = {
            name: kind for name, kind in self.columns.items() if name in pa.schema(self.delta.schema()).names
        }
        self.expect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--histories", type=int, default=0)
    parser.add_argument("--steps", type=int, default=25)
    options = parser.parse_args()
    out = options.out.resolve()
    by_day = {"ds": STRING}
    for number in range(options.histories):
        keys, grain = [(by_day, "day"), ({}, "day"), (by_day, "day"), ({}, "")][number % 4]
        columns = {**BASE, "ts": TIMESTAMP, "ds": STRING}
        table = Table(
            out / f"history_{number}", keys, columns, grain, dataSkippingNumIndexedCols=["32", "2"][number // 2 % 2]
        )
        for step in range(options.steps):
            table.change(step)
    if options.histories:
        return
    every_type = Table(out / "every_type", {**by_day, "country": STRING}, EVERY_TYPE)
    every_type.expect()
    every_type.checkpoint()
    as_struct = {"checkpoint.writeStatsAsJson": "false", "checkpoint.writeStatsAsStruct": "true"}
    Table(out / "stats_as_struct", by_day, EVERY_TYPE, "day", **as_struct).checkpoint()
    for table in (
        Table(out / "plain", by_day),
        Table(out / "wide", by_day, {**BASE, **{f"f{number}": INT for number in range(60)}}),
        Table(out / "no_statistics", {"date": pa.date32()}, dataSkippingNumIndexedCols="0"),
        Table(out / "hours", {**by_day, "hr": STRING}, grain="hour"),
        Table(out / "in_parts", {"year": INT, "month": INT, "day": INT}),
        Table(out / "midnights 100% é", {"midnight": TIMESTAMP}),
        Table(out / "day_number", {"day_number": INT}, {**BASE, "local": pa.timestamp("us")}),
    ):
        table.expect()


if __name__ == "__main__":
    main()
