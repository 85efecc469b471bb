"""Puts Iceberg tables through random histories, leaving the expected statistics after every step.

Usage: histories.py OUT_DIR [--tables N] [--steps N] [--seed N]

PyIceberg writes the files, but cannot commit deletes or rewrite manifests. So this script commits the snapshots, and
keeps each file's rows to apply the deletes to them as the specification says.
"""

import argparse
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from cases import DOUBLE, IDS, INT, LONG, METRICS, STRING, Case
from expectation import Row, expect, floor, summarise
from pyiceberg import manifest as m
from pyiceberg import types as t
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import parse_transform

PATH_ID = 2147483546
POSITION_ID = 2147483545


@dataclass(frozen=True, eq=False)
class File:
    entry: m.DataFile
    spec_id: int
    sequence: int
    rows: list[dict[int, Any]]  # By field id.

    @property
    def partition_key(self) -> tuple[int, str]:
        return self.spec_id, repr(self.entry.partition)

    @property
    def is_data(self) -> bool:
        return bool(self.entry.content == m.DataFileContent.DATA)


Manifests = list[tuple[m.ManifestFile, list[File]]]


class History(Case):
    def begin(self, number: int) -> None:
        """Every other table has columns that manifests cannot settle, and every third starts unpartitioned."""
        self.time_column = "ts"
        columns = {"ts": t.TimestamptzType(), "country": STRING, "nan": DOUBLE}
        costly = {"tags": t.ListType(next(IDS), STRING, element_required=False)} if number % 2 else {}
        properties = {f"{METRICS}.column.label": "none"} if costly else {}
        self.create(*(["day:ts"] if number % 3 else []), columns=columns | costly, properties=properties)
        self.snapshots: dict[int | None, Manifests] = {None: []}
        self.append_rows()

    @property
    def manifests(self) -> Manifests:
        return self.snapshots[self.table.metadata.current_snapshot_id]

    @property
    def files(self) -> list[File]:
        return [file for _, files in self.manifests for file in files]

    @property
    def next_sequence(self) -> int:
        return int(self.table.metadata.next_sequence_number())

    def id(self, name: str) -> int:
        return int(self.table.schema().find_field(name).field_id)

    def live_rows(self, file: File) -> list[dict[int, Any]]:
        rows = dict(enumerate(file.rows))
        for delete in (other for other in self.files if not other.is_data):
            ids = delete.entry.equality_ids
            is_global = self.table.specs()[delete.spec_id].is_unpartitioned()
            if not ids and delete.sequence >= file.sequence:
                gone = {row[POSITION_ID] for row in delete.rows if row[PATH_ID] == file.entry.file_path}
                rows = {position: row for position, row in rows.items() if position not in gone}
            elif ids and delete.sequence > file.sequence and (is_global or delete.partition_key == file.partition_key):
                keys = [[row[i] for i in ids] for row in delete.rows]
                rows = {position: row for position, row in rows.items() if [row.get(i) for i in ids] not in keys}
        return list(rows.values())

    def write_data(self, rows: pa.Table) -> list[File]:
        files = []
        for entry in _dataframe_to_data_files(self.table.metadata, rows, self.table.io) if rows.num_rows else []:
            stored = pq.ParquetFile(entry.file_path.removeprefix("file://")).read()
            by_id = stored.rename_columns([str(self.id(name)) for name in stored.column_names]).to_pylist()
            held = [{int(key): value for key, value in row.items()} for row in by_id]
            files.append(File(entry, self.table.spec().spec_id, self.next_sequence, held))
        return files

    def write_deletes(self, beside: File, rows: list[dict[int, Any]], types: dict[int, pa.DataType]) -> File:
        path = self.root / f"delete-{uuid.uuid4()}.parquet"
        schema = pa.schema(pa.field(f"c{i}", kind, metadata={"PARQUET:field_id": str(i)}) for i, kind in types.items())
        pq.write_table(pa.table([[row[i] for row in rows] for i in types], schema=schema), path, row_group_size=3)
        paths = sorted(row[PATH_ID].encode() for row in rows if PATH_ID in row)
        has_bounds = paths and self.rng.random() < 0.5
        entry = m.DataFile.from_args(
            content=m.DataFileContent.POSITION_DELETES if paths else m.DataFileContent.EQUALITY_DELETES,
            file_path=str(path),
            file_format=m.FileFormat.PARQUET,
            partition=beside.entry.partition,
            record_count=len(rows),
            file_size_in_bytes=path.stat().st_size,
            lower_bounds={PATH_ID: paths[0]} if has_bounds else None,
            upper_bounds={PATH_ID: paths[-1]} if has_bounds else None,
            equality_ids=None if paths else list(types),
        )
        return File(entry, beside.spec_id, self.next_sequence, rows)

    def commit(self, added: list[File], removed: list[File], merge: bool = False) -> None:
        """Keep the manifests that lose no file, or with `merge` none, and write the rest anew."""
        snapshot_id = self.rng.getrandbits(62)
        sequence = self.next_sequence
        manifests = [(listed, files) for listed, files in self.manifests if not merge and not {*files} & {*removed}]
        loose = [file for file in self.files if not any(file in files for _, files in manifests)] + added

        def output(prefix: str) -> Any:
            return self.table.io.new_output(f"{self.table.location()}/metadata/{prefix}-{uuid.uuid4()}.avro")

        def kind(file: File) -> tuple[int, bool]:
            return file.spec_id, file.is_data

        for (spec_id, is_data), group in groupby(sorted(loose, key=kind), kind):
            files = list(group)
            spec = self.table.specs()[spec_id]
            writer = m.ManifestWriterV2(spec, self.table.schema(), output("m"), snapshot_id, "deflate")
            with writer:
                for file in files:
                    number = None if file.sequence == sequence else file.sequence
                    numbers = {"sequence_number": number, "file_sequence_number": number, "snapshot_id": snapshot_id}
                    write = writer.add if file in added else writer.delete if file in removed else writer.existing
                    write(m.ManifestEntry.from_args(data_file=file.entry, **numbers))
            listed = writer.to_manifest_file()
            listed[3] = m.ManifestContent.DATA if is_data else m.ManifestContent.DELETES
            listed.sequence_number = sequence
            listed.min_sequence_number = min(file.sequence for file in files)
            manifests.append((listed, [file for file in files if file not in removed]))
        parent = self.table.metadata.current_snapshot_id
        listing = output("snap")
        with m.write_manifest_list(2, listing, snapshot_id, parent, sequence, "deflate") as list_writer:
            list_writer.add_manifests([listed for listed, _ in manifests])
        fields = {"snapshot-id": snapshot_id, "parent-snapshot-id": parent, "sequence-number": sequence}
        fields |= {"manifest-list": listing.location, "schema-id": self.table.schema().schema_id}
        snapshot = Snapshot.model_validate(fields | {"summary": Summary(Operation.OVERWRITE)})
        main = SetSnapshotRefUpdate.model_validate({"ref-name": "main", "type": "branch", "snapshot-id": snapshot_id})
        self.table._do_commit((AddSnapshotUpdate(snapshot=snapshot), main), ())
        self.snapshots[snapshot_id] = manifests

    def new_files(self) -> list[File]:
        return self.write_data(self.rows(self.rng.sample(self.days, self.rng.randint(1, 2)), most=9))

    def some_partition(self) -> list[File]:
        data = [file for file in self.files if file.is_data]
        partition_key = self.rng.choice(data).partition_key if data else None
        return [file for file in data if file.partition_key == partition_key]

    def append_rows(self) -> None:
        self.commit(self.new_files(), [], merge=self.rng.random() < 0.3)

    def overwrite(self) -> None:
        self.commit(self.new_files() if self.rng.random() < 0.5 else [], self.some_partition())

    def delete_positions(self) -> None:
        files = self.some_partition()[: self.rng.choice([1, 9])]
        share = self.rng.choice([0.3, 0.3, 1])
        rows = [{PATH_ID: f.entry.file_path, POSITION_ID: n} for f in files for n in range(len(f.rows))]
        if rows := [row for row in rows if self.rng.random() < share]:
            self.commit([self.write_deletes(files[0], rows, {PATH_ID: pa.string(), POSITION_ID: pa.int64()})], [])

    def upsert(self) -> None:
        """Commits equality deletes on one or two columns, together with new rows that the deletes must spare."""
        active = {self.id("active"): pa.bool_()}
        types = self.rng.choice([active, active | {self.id("id"): pa.int64()}])
        if files := self.some_partition():
            rows = self.rng.choices(files[0].rows, k=self.rng.randint(1, 3))
            self.commit([self.write_deletes(files[0], rows, types), *self.new_files()], [])

    def compact(self) -> None:
        files = self.some_partition()
        schema = self.table.schema()
        rows = [{f.name: row.get(f.field_id) for f in schema.fields} for file in files for row in self.live_rows(file)]
        written = self.write_data(pa.Table.from_pylist(rows, schema.as_arrow()))
        self.commit([replace(file, sequence=self.next_sequence - 1) for file in written], files)

    def remove_deletes(self) -> None:
        self.commit([], [file for file in self.files if not file.is_data][:1])

    def roll_back(self) -> None:
        self.table.manage_snapshots().set_current_snapshot(self.rng.choice(self.table.snapshots()).snapshot_id).commit()

    def expire(self) -> None:
        self.table.maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()

    def change_schema(self) -> None:
        fields = [f for f in self.table.schema().fields if f.name not in ("ts", "id", "active", "country", "nan")]
        field = self.rng.choice(fields)
        name = f"c{self.rng.randrange(10**6)}"
        with self.table.update_schema() as update:
            match self.rng.randrange(3):
                case 0:
                    update.rename_column(field.name, name)
                case 1 if field.field_type == INT:
                    update.update_column(field.name, LONG)
                case _:
                    update.delete_column(field.name).add_column(name, INT)

    def change_spec(self) -> None:
        names = {field.name for field in self.table.spec().fields}
        name = self.rng.choice(["country", "ts_day", "ts_hour"]) if names else "ts_day"
        with self.table.update_spec() as update:
            for old in names & ({name} if name == "country" else {"ts_day", "ts_hour"} - {name}):
                update.remove_field(old)
            if name not in names:
                update.add_field(name.split("_")[0], parse_transform(name.partition("_")[2] or "identity"), name)

    def expect_live_rows(self) -> None:
        def grain(spec_id: int) -> str | None:
            return next((f.name[3:] for f in self.table.specs()[spec_id].fields if f.name.startswith("ts_")), None)

        current = grain(self.table.spec().spec_id)
        data = [file for file in self.files if file.is_data]
        coarsest = "day" if "day" in {grain(file.spec_id) or current for file in data} else "hour"
        keys = {field.name for field in self.table.spec().fields}
        columns = {f.name: f.field_id for f in self.table.schema().fields if f.name not in keys}
        snapshot = self.table.current_snapshot()
        assert snapshot
        hour = floor(datetime.fromtimestamp(snapshot.timestamp_ms / 1000, UTC), "hour")
        live = [row for file in data for row in self.live_rows(file)]
        rows: list[Row] = [{name: row.get(i) for name, i in columns.items()} for row in live]
        partitions = summarise((floor(row["ts"], coarsest) if current else hour, row) for row in rows)
        if not current and not rows:
            ranges = {name: {"min": None, "max": None, "nans": 0} for name in columns}
            partitions = [{"ts": hour, "rows": 0, "nulls": dict.fromkeys(columns, 0), "ranges": ranges}]
        expect(self.root, self.table.metadata_location, partitions)


STEPS = {
    History.append_rows: 8,
    History.overwrite: 2,
    History.delete_positions: 3,
    History.upsert: 3,
    History.compact: 2,
    History.remove_deletes: 1,
    History.roll_back: 1,
    History.expire: 1,
    History.change_schema: 2,
    History.change_spec: 2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out_dir", type=Path)
    for flag, default in {"--tables": 6, "--steps": 25, "--seed": 0}.items():
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    for number in range(options.tables):
        history = History(options.out_dir.resolve() / f"history_{number}", options.seed)
        history.root.mkdir(parents=True)
        history.begin(number)
        for step in history.rng.choices(list(STEPS), list(STEPS.values()), k=options.steps):
            step(history)
            history.expect_live_rows()


if __name__ == "__main__":
    main()
