"""Writes a metadata-heavy Iceberg table. Its data files do not exist, unless --footers is given.

Usage: make_table.py OUT_DIR [--days N] [--files N] [--columns N] [--manifests N] [--copies N] [--footers]

The table is partitioned by a string ds and has full statistics for every column. Its manifests are deflated in blocks
of 64 kB, as Java's are. --copies lists each manifest that often, under names of its own, which multiplies the files
and manifests without the hours that PyIceberg would take to write them.

With --footers the manifests have no statistics, and each data file is a link to one small Parquet file.

OUT_DIR/table/metadata has v1.metadata.json and, with one more partition, v2.metadata.json. OUT_DIR/expected.json has
the sums of what was handed to the manifest writer for v1.
"""

import argparse
import copy
import json
import random
import shutil
import struct
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.avro.codecs.deflate import DeflateCodec
from pyiceberg.avro.encoder import BinaryEncoder
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate, update_table_metadata
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.types import DoubleType, LongType, NestedField, StringType

BLOCK_BYTES = 64_000
FILE_ROWS = 200
SNAPSHOT_ID = 7_301_000_000_000_000_001
SPEC = PartitionSpec(PartitionField(1, 1000, IdentityTransform(), "ds"))
KINDS = (LongType(), DoubleType(), DoubleType(), StringType())  # Indexed by field id, modulo four.
Totals = dict[str, list[int]]  # Per ds: the row count, then the null count of each field in id order.


class BlockBuffer:
    """Stands in for a manifest writer's Avro file and packs its entries into blocks."""

    def __init__(self, file: AvroOutputFile[ManifestEntry]) -> None:
        self.file = file
        self.pending = BytesIO()
        self.count = 0

    def write_block(self, entries: list[ManifestEntry]) -> None:
        for entry in entries:
            self.file.writer.write(BinaryEncoder(self.pending), entry)
        self.count += len(entries)
        if self.pending.tell() >= BLOCK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self.count:
            self.file.encoder.write_int(self.count)
            self.file.encoder.write_bytes(DeflateCodec.compress(self.pending.getvalue())[0])
            self.file.encoder.write(self.file.sync_bytes)
            self.pending = BytesIO()
            self.count = 0


def table_schema(columns: int) -> Schema:
    features = (NestedField(n, f"f{n:03}", KINDS[n % 4]) for n in range(2, columns + 1))
    return Schema(NestedField(1, "ds", StringType()), *features)


def bounds(rng: random.Random, field_id: int) -> tuple[bytes, bytes]:
    """Lower and upper bound: a counter, a measurement, a rate, or a short label."""
    match field_id % 4:
        case 0:
            return struct.pack("<q", rng.randrange(10)), struct.pack("<q", rng.randrange(10, 10**6))
        case 1:
            return struct.pack("<d", -rng.random()), struct.pack("<d", rng.random() * 1000)
        case 2:
            return struct.pack("<d", 0), struct.pack("<d", rng.randrange(1, 101) / 100)
    return b"category_a%03d" % rng.randrange(50), b"category_z%03d" % rng.randrange(50)


def data_files(options: argparse.Namespace, manifest: int) -> Iterator[DataFile]:
    """One manifest's share of the files, which are ordered by day. One manifest more than was asked for holds
    the files of a new day.
    """
    rng = random.Random(f"{options.seed}/{manifest}")
    ids = range(2, options.columns + 1)
    start, stop = (options.files * n // options.manifests for n in (manifest, manifest + 1))
    if manifest == options.manifests:
        stop = start + options.files // options.days
    for number in range(start, stop):
        ds = str(options.today - timedelta(days=options.days - number * options.days // options.files))
        rows = rng.randrange(50_000, 500_000)
        limits = {1: (ds.encode(),) * 2} | {n: bounds(rng, n) for n in ids}
        sizes = {n: int(rows * (1 + rng.random() * 4)) for n in limits}
        name = f"{number:05}-{uuid.UUID(int=rng.getrandbits(128))}.parquet"
        yield DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"file://{options.out_dir}/table/data/ds={ds}/{name}",
            file_format=FileFormat.PARQUET,
            partition=Record(ds),
            record_count=rows,
            file_size_in_bytes=sum(sizes.values()),
            column_sizes=sizes,
            value_counts=dict.fromkeys(limits, rows),
            null_value_counts={1: 0} | {n: int(rows * rng.random() * (n % 5) / 10) for n in ids},
            nan_value_counts={n: 0 for n in ids if n % 4 in (1, 2)},
            lower_bounds={n: low for n, (low, _) in limits.items()},
            upper_bounds={n: high for n, (_, high) in limits.items()},
            split_offsets=[4],
            sort_order_id=0,
        )


def write_parquet(schema: Schema, path: Path) -> None:
    """The column with field id n has n % 7 nulls."""
    arrow = schema.as_arrow()
    columns = [pa.array([None] * (n % 7) + list(range(n % 7, FILE_ROWS))) for n in range(1, len(arrow) + 1)]
    pq.write_table(pa.table(columns, names=arrow.names).cast(arrow), path)


def without_metrics(file: DataFile, parquet: Path) -> DataFile:
    path = Path(file.file_path.removeprefix("file://"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.hardlink_to(parquet)
    kept = {name: getattr(file, name) for name in ("content", "file_path", "file_format", "partition")}
    return DataFile.from_args(**kept, record_count=FILE_ROWS, file_size_in_bytes=path.stat().st_size)


def add(totals: Totals, ds: str, counts: list[int]) -> None:
    totals[ds] = [a + b for a, b in zip(totals.get(ds, [0] * len(counts)), counts, strict=True)]


def write_one_manifest(options: argparse.Namespace, number: int) -> tuple[ManifestFile, Totals]:
    output = PyArrowFileIO().new_output(f"file://{options.out_dir}/table/metadata/bench-m{number}.avro")
    totals: Totals = {}
    with ManifestWriterV2(SPEC, table_schema(options.columns), output, SNAPSHOT_ID, "deflate") as writer:
        buffer = BlockBuffer(writer._writer)
        vars(writer._writer)["write_block"] = buffer.write_block
        for file in data_files(options, number):
            nulls = [n % 7 for n in file.null_value_counts] if options.footers else file.null_value_counts.values()
            listed = without_metrics(file, options.out_dir / "rows.parquet") if options.footers else file
            writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=listed))
            add(totals, listed.partition[0], [listed.record_count, *nulls])
        buffer.flush()
    return writer.to_manifest_file(), totals


def write_metadata(options: argparse.Namespace, schema: Schema, manifests: list[ManifestFile]) -> None:
    location = f"file://{options.out_dir}/table"
    properties = {"write.metadata.metrics.default": "full"}
    empty = new_table_metadata(schema, SPEC, UNSORTED_SORT_ORDER, location, properties)
    for version, listed in {1: manifests[:-1], 2: manifests}.items():
        output = PyArrowFileIO().new_output(f"{location}/metadata/snap-{version}.avro")
        with write_manifest_list(2, output, SNAPSHOT_ID, None, 1, "deflate") as writer:
            writer.add_manifests(listed)
        fields = {"snapshot-id": SNAPSHOT_ID, "sequence-number": 1, "manifest-list": output.location, "schema-id": 0}
        snapshot = Snapshot.model_validate({**fields, "summary": Summary(Operation.APPEND)})
        main = SetSnapshotRefUpdate.model_validate({"ref-name": "main", "type": "branch", "snapshot-id": SNAPSHOT_ID})
        metadata = update_table_metadata(empty, (AddSnapshotUpdate(snapshot=snapshot), main))
        (options.out_dir / f"table/metadata/v{version}.metadata.json").write_text(metadata.model_dump_json())


def copied(manifest: ManifestFile, number: int) -> ManifestFile:
    twin = copy.deepcopy(manifest)
    twin[0] = manifest.manifest_path.replace(".avro", f"-{number}.avro")
    shutil.copy(manifest.manifest_path.removeprefix("file://"), twin.manifest_path.removeprefix("file://"))
    return twin


def partition(schema: Schema, ds: str, counts: list[int]) -> dict[str, Any]:
    start = datetime.fromisoformat(ds).replace(tzinfo=UTC)
    nulls = {field.name: counts[field.field_id] for field in schema.fields[1:]}
    return {"ts": int(start.timestamp()) * 1000, "rows": counts[0], "nulls": nulls}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out_dir", type=lambda text: Path(text).resolve(), metavar="OUT_DIR")
    defaults = {"days": 90, "files": 100_000, "columns": 100, "manifests": 200, "copies": 1, "seed": 0}
    for flag, default in defaults.items():
        parser.add_argument(f"--{flag}", type=int, default=default, metavar="N", help=f"default {default}")
    parser.add_argument("--footers", action="store_true")
    parser.set_defaults(today=datetime.now(UTC).date())
    options = parser.parse_args()
    if not 0 < options.manifests <= options.files:
        parser.error("--manifests must be between 1 and --files")
    schema = table_schema(options.columns)
    totals = Totals()
    options.out_dir.mkdir(exist_ok=True)
    write_parquet(schema, options.out_dir / "rows.parquet")
    with ProcessPoolExecutor() as pool:
        *written, (newest, _) = pool.map(
            partial(write_one_manifest, options), range(options.manifests + 1), chunksize=5
        )
    manifests = [manifest for manifest, _ in written]
    manifests += [copied(manifest, number) for number in range(1, options.copies) for manifest, _ in written]
    for _, part in written:
        for ds, counts in part.items():
            add(totals, ds, [count * options.copies for count in counts])
    write_metadata(options, schema, [*manifests, newest])
    partitions = [partition(schema, ds, counts) for ds, counts in sorted(totals.items())]
    (options.out_dir / "expected.json").write_text(json.dumps(partitions))


if __name__ == "__main__":
    main()
