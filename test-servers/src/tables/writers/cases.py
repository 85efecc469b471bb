"""Writes small Iceberg tables with PyIceberg, each with the statistics that a full scan of its rows gives.

Usage: cases.py OUT_DIR [--seed N]

Each is the table db.<case> of the SQL catalog OUT_DIR/catalog.db, in the folder OUT_DIR/<case>.
"""

import argparse
import gzip
import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from expectation import Row, expect, floor, summarise
from pyiceberg import types as t
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import HourTransform, IdentityTransform, parse_transform

Columns = Mapping[str, t.IcebergType]
INT = t.IntegerType()
LONG = t.LongType()
DOUBLE = t.DoubleType()
STRING = t.StringType()
BASE: Columns = {"id": LONG, "clicks": INT, "score": DOUBLE, "label": STRING, "active": t.BooleanType()}
METRICS = "write.metadata.metrics"
NONE: Mapping[str, Any] = {}
IDS = count(1)  # Placeholders: the catalog renumbers every field when it creates a table.


def struct(columns: Columns, required: Sequence[str] = ()) -> t.StructType:
    return t.StructType(*(t.NestedField(next(IDS), n, kind, required=n in required) for n, kind in columns.items()))


def leaves(fields: Sequence[t.NestedField], row: Row | None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields:
        value = None if row is None else row[field.name]
        if isinstance(field.field_type, t.StructType):
            yield from leaves(field.field_type.fields, value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


class Case:
    """One table under construction, with its own random stream."""

    table: Table

    def __init__(self, root: Path, seed: int) -> None:
        self.root = root
        self.rng = random.Random(f"{seed}/{root.name}")
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self.days = sorted(today - timedelta(days=n) for n in self.rng.sample(range(1, 29), self.rng.randint(3, 5)))
        self.time_column = "ds"
        self.ds_format = "%Y-%m-%d"
        self.grain = "day"
        self.option: str | None = None
        self.undated_share = 0.0
        self.catalog: Catalog | None = None
        self.location = f"file://{root}"

    def create(self, *keys: str, columns: Columns = NONE, properties: Mapping[str, str] = NONE) -> None:
        """Create the table; a key is "column" (identity) or "transform:column"."""
        items = list({**BASE, self.time_column.split(".")[0]: STRING, **columns}.items())
        schema = Schema(*struct(dict(self.rng.sample(items, len(items)))).fields)
        fields = []
        for number, (transform, _, source) in enumerate((key.rpartition(":") for key in keys), 1000):
            name = f"{source}_{transform.split('[')[0]}" if transform else source
            source_id = schema.find_field(source).field_id
            fields.append(PartitionField(source_id, number, parse_transform(transform or "identity"), name))
        catalog = self.catalog or SqlCatalog("cases", uri=f"sqlite:///{self.root.parent}/catalog.db")
        catalog.create_namespace_if_not_exists("db")
        location = self.location
        spec = PartitionSpec(*fields)
        self.table = catalog.create_table(("db", self.root.name), schema, location, spec, properties=dict(properties))

    def value(self, name: str, kind: t.IcebergType, moment: datetime, null_rate: float, optional: bool = True) -> Any:
        """A random value. The column's name decides what it holds. Possible partition keys are never null."""
        rng = self.rng
        day = moment.strftime(self.ds_format)
        match name:
            case "ds" if rng.random() < self.undated_share:
                return rng.choice([None, "unknown"])
            case "year" | "month" | "day":
                return getattr(moment, name)
            case "ds":
                return moment.date() if kind == t.DateType() else int(day) if kind == INT else day
            case "ts" | "hr" | "id":
                return {"ts": moment, "hr": f"{moment:%H}", "id": rng.randrange(10**6)}[name]
            case "country" | "signup_ds":
                return rng.choice(["BR", "DE", "JP"] if name == "country" else [f"{d:%F}" for d in self.days[:2]])
        if name == "never_set" or (optional and rng.random() < null_rate):
            return None
        match kind:
            case t.StructType():
                return {f.name: self.value(f.name, f.field_type, moment, null_rate, f.optional) for f in kind.fields}
            case t.ListType():
                return [self.value("", kind.element_type, moment, null_rate) for _ in range(rng.randrange(4))]
            case t.MapType():
                return [(f"k{n}", self.value("", kind.value_type, moment, null_rate)) for n in range(rng.randrange(4))]
            case t.DoubleType() | t.FloatType():
                return float("nan") if name == "all_nan" or (name == "nan" and rng.random() < 0.3) else rng.gauss()
            case t.BooleanType():
                return rng.random() < 0.5
            case t.StringType():
                return f"v{rng.randrange(10**6)}" + "é" * rng.choice([0, 30])
            case t.BinaryType() | t.FixedType() | t.UUIDType():
                return rng.randbytes(16)
            case t.DecimalType():
                return Decimal(rng.randrange(-(10**8), 10**8)).scaleb(-kind.scale)
            case t.DateType():
                return moment.date() - timedelta(days=rng.randrange(30_000))
            case t.TimeType():
                return moment.time().replace(microsecond=rng.randrange(10**6))
            case t.TimestampType():
                return moment - timedelta(microseconds=rng.randrange(10**16))
        return rng.randrange(-(2**40), 2**40) if kind == LONG else rng.randrange(-1000, 1000)

    def rows(self, days: Sequence[datetime] = (), most: int = 120) -> pa.Table:
        """Random rows in the current schema. Times fall in a day's first, last or 14th hour."""
        schema = self.table.schema()
        rows = []
        for day in days or self.days:
            rates = [(f, self.rng.uniform(0.05, 0.6) * (self.rng.random() < 0.85)) for f in schema.fields]
            for _ in range(self.rng.randint(most // 3, most)):
                moment = day + timedelta(hours=self.rng.choice([0, 13, 23]), seconds=self.rng.randrange(3600))
                rows.append({f.name: self.value(f.name, f.field_type, moment, rate) for f, rate in rates})
        return pa.Table.from_pylist(rows, schema.as_arrow())

    def append(self, days: Sequence[datetime] = (), most: int = 120) -> None:
        self.table.append(self.rows(days, most))

    def moment(self, values: Row) -> datetime | None:
        value = values[self.time_column]
        if "year" in values:
            return datetime(values["year"], values["month"], values["day"])
        if value in (None, "unknown"):
            return None
        if isinstance(value, datetime):
            return value
        return datetime.strptime(str(value), self.ds_format) + timedelta(hours=int(values.get("hr", 0)))

    def expect(self, rows: list[Row] | None = None, metadata: str | None = None) -> None:
        """Writes down the expected statistics of `rows`, by default the table's own."""
        schema = self.table.schema()
        snapshot = self.table.current_snapshot()
        identities = [f for f in self.table.spec().fields if isinstance(f.transform, IdentityTransform)]
        omitted = {schema.find_column_name(f.source_id) for f in identities}
        flat = [dict(leaves(schema.fields, row)) for row in rows or self.table.scan().to_arrow().to_pylist()]
        placed = []
        for values in flat:
            whole = self.grain == "snapshot" and snapshot and datetime.fromtimestamp(snapshot.timestamp_ms / 1000, UTC)
            if moment := whole or self.moment(values):
                start = floor(moment, "hour" if whole else self.grain)
                placed.append((start, {name: value for name, value in values.items() if name not in omitted}))
        more = {"time_column": self.option, "undated_rows": len(flat) - len(placed)}
        expect(self.root, metadata or self.table.metadata_location, summarise(placed), **more)


Builder = Callable[[Case], object]


def plain(*keys: str, columns: Columns = NONE, properties: Mapping[str, str] = NONE, **settings: Any) -> Builder:
    """Two overlapping appends. Settings override attributes of the Case."""

    def build(c: Case) -> None:
        vars(c).update(settings)
        c.create(*keys, columns=columns, properties=properties)
        c.append()
        c.append(c.days[1:3])

    return build


def evolved(*changes: Callable[[Any], Any]) -> Builder:
    """Change the schema between appends, leaving days with only old files, with both, and with only new files."""

    def build(c: Case) -> None:
        c.create("ds")
        c.append(c.days[:-1])
        for change in changes:
            change(c.table.update_schema()).commit()
        c.append(c.days[1:])

    return build


def many_appends(c: Case) -> None:
    c.create("ds")
    for _ in range(c.rng.randint(30, 40)):
        c.append([c.rng.choice(c.days)], most=9)


def overwrite_partition(c: Case) -> None:
    """One snapshot, as Spark commits it. Table.overwrite makes two, and the second has no DELETED entries."""
    plain("ds")(c)
    with c.table.transaction() as transaction, transaction.update_snapshot().overwrite() as commit:
        for task in c.table.scan(f"ds = '{c.days[1]:%F}'").plan_files():
            commit.delete_data_file(task.file)
        for file in _dataframe_to_data_files(c.table.metadata, c.rows(c.days[1:2]), c.table.io):
            commit.append_data_file(file)


def cow_delete(c: Case) -> None:
    plain("ds")(c)
    c.table.delete(f"ds = '{c.days[0]:%F}' or id < 300000")


def spec_day_to_hour(c: Case) -> None:
    plain("day:ts", **TIMESTAMP)(c)
    c.table.update_spec().remove_field("ts_day").add_field("ts", HourTransform(), "ts_hour").commit()
    c.append([c.days[-1], c.days[-1] + timedelta(days=1)])


def wide_150_columns(c: Case) -> None:
    extra = {f"f{n:03}": (LONG, DOUBLE, STRING)[n % 3] for n in range(150 - len(BASE) - 1)}
    c.create("ds", columns=extra, properties={f"{METRICS}.default": "none"})
    first_100 = {f"{METRICS}.column.{field.name}": "truncate(16)" for field in c.table.schema().fields[:100]}
    c.table.transaction().set_properties(first_100).commit_transaction()
    c.append()


def rolled_back(c: Case) -> None:
    plain("ds")(c)
    good = c.table.snapshots()[-1].snapshot_id
    c.append([c.days[0], c.days[-1] + timedelta(days=1)])
    c.table.manage_snapshots().rollback_to_snapshot(good).commit()


def add_files_name_mapping(c: Case) -> None:
    """Imported files carry no field ids, order their columns differently, and use a name that later changes."""
    c.create("ds")
    paths = [c.root / f"imported-{n}.parquet" for n in range(len(c.days))]
    for day, path in zip(c.days, paths, strict=True):
        rows = c.rows([day])
        names = c.rng.sample(rows.column_names, rows.num_columns)
        pq.write_table(pa.table({name: rows[name] for name in names}), path, row_group_size=25)
    c.table.add_files([f"file://{path}" for path in paths])
    c.table.update_schema().rename_column("label", "title").commit()


def partitioned_later(c: Case) -> None:
    """The first file spans days and must be read; the second lies within one, as its bounds show."""
    vars(c).update(time_column="ts")
    c.create(columns={"ts": t.TimestamptzType()})
    c.append()
    c.append(c.days[:1])
    c.table.update_spec().add_field("ts", parse_transform("day"), "ts_day").commit()
    c.append(c.days[1:])


def void_partition_field(c: Case) -> None:
    plain("ds", "country", columns={"country": STRING}, properties={"format-version": "1"})(c)
    c.table.update_spec().remove_field("country").commit()


def initial_defaults(c: Case) -> None:
    """PyIceberg cannot write format version 3, so the version and the defaults are put into its metadata."""
    plain("ds", columns={"user": struct({"age": INT})})(c)
    old = c.table.scan().to_arrow().to_pylist()
    c.table.update_schema().add_column("tier", STRING).add_column(("user", "rank"), INT).commit()
    new = c.rows(c.days[1:])
    c.table.append(new)
    metadata = json.loads(c.table.metadata.model_dump_json()) | {"format-version": 3, "next-row-id": 0}
    fields = {field["name"]: field for field in metadata["schemas"][-1]["fields"]}
    fields["tier"]["initial-default"] = "basic"
    fields["user"]["type"]["fields"][-1]["initial-default"] = 7
    path = c.root / "metadata" / "v9.gz.metadata.json"
    path.write_bytes(gzip.compress(json.dumps(metadata).encode()))
    filled = [row | {"tier": "basic", "user": row["user"] and row["user"] | {"rank": 7}} for row in old]
    c.expect(filled + new.to_pylist(), str(path))


def imported_without_statistics(c: Case) -> None:
    """The file has no statistics, so its columns must be read. Its timestamps are in milliseconds."""
    vars(c).update(grain="snapshot")
    c.create(columns={**NESTED, "ts": t.TimestampType()})
    path = c.root / "imported.parquet"
    options = {"coerce_timestamps": "ms", "data_page_version": "2.0"}
    rows = c.rows()
    pq.write_table(rows, path, write_statistics=False, row_group_size=50, store_schema=False, **options)
    c.table.add_files([f"file://{path}"])
    # PyIceberg's scan would turn a null list of structs into an empty one.
    c.expect(rows.to_pylist())


def manifests_without_a_list(c: Case) -> None:
    """The earliest tables name their manifests in the snapshot itself."""
    plain("ds", properties={"format-version": "1"})(c)
    metadata = json.loads(c.table.metadata.model_dump_json())
    del metadata["snapshots"][-1]["manifest-list"]
    metadata["snapshots"][-1]["manifests"] = [m.manifest_path for m in c.table.snapshots()[-1].manifests(c.table.io)]
    path = c.root / "metadata" / "v9.metadata.json"
    path.write_text(json.dumps(metadata))
    c.expect(metadata=str(path))


def large_manifest(c: Case) -> None:
    """A long comment in the manifest's header makes it large enough to be split between threads."""
    c.create("ds")
    c.table.update_schema().update_column("label", doc="." * 3_000_000).commit()
    c.append()


def other_writers_manifests(c: Case) -> None:
    """One manifest in each Avro codec, with its fields renamed and in reverse order."""

    def disguise(schema: Any) -> None:
        for inner in schema if isinstance(schema, list) else []:
            disguise(inner)
        if isinstance(schema, dict) and "fields" in schema:
            schema["fields"].reverse()
            for field in schema["fields"]:
                field["name"] = "x_" + field["name"]
                disguise(field["type"])

    def renamed(value: Any) -> Any:
        return {"x_" + name: renamed(inner) for name, inner in value.items()} if isinstance(value, dict) else value

    c.create("ds")
    codecs = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
    for _ in codecs:
        c.append(most=9)
    c.expect()
    for codec, path in zip(codecs, sorted((c.root / "metadata").glob("*-m0.avro")), strict=True):
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            schema = json.loads(reader.metadata["avro.schema"])
            entries = [renamed(entry) for entry in reader]
        disguise(schema)
        with path.open("wb") as output:
            fastavro.writer(output, schema, entries, codec, sync_interval=600)


EVERY_TYPE: Columns = {
    "small": t.DecimalType(9, 2),
    "large": t.DecimalType(30, 6),
    "born": t.DateType(),
    "alarm": t.TimeType(),
    "seen": t.TimestampType(),
    "key": t.UUIDType(),
    "blob": t.BinaryType(),
    "digest": t.FixedType(16),
    "nan": t.FloatType(),
}
NO_METRICS = {f"{METRICS}.default": "none"}
TIMESTAMP: dict[str, Any] = {"columns": {"ts": t.TimestamptzType()}, "time_column": "ts"}
NESTED: Columns = {
    "user": struct({"age": INT, "home": struct({"city": STRING, "lat": DOUBLE})}),
    "tags": t.ListType(next(IDS), STRING, element_required=False),
    "visits": t.ListType(next(IDS), struct({"page": STRING, "seconds": INT}), element_required=False),
    "weights": t.MapType(next(IDS), STRING, next(IDS), DOUBLE, value_required=False),
}
SCRIPTED = [many_appends, overwrite_partition, cow_delete, spec_day_to_hour, wide_150_columns, rolled_back]
SCRIPTED += [add_files_name_mapping, partitioned_later, void_partition_field, initial_defaults, other_writers_manifests]
SCRIPTED += [imported_without_statistics, manifests_without_a_list, large_manifest]
CASES: dict[str, Builder] = {
    "ds_string": plain("ds"),
    "ds_compact_int": plain("ds", columns={"ds": INT}, ds_format="%Y%m%d"),
    "ds_compact_string": plain("ds", ds_format="%Y%m%d"),
    "date_identity": plain("ds", columns={"ds": t.DateType()}),
    "day_ts": plain("day:ts", **TIMESTAMP),
    "hour_ts": plain("hour:ts", columns={"ts": t.TimestampType()}, time_column="ts", grain="hour"),
    "ds_hr": plain("ds", "hr", columns={"hr": STRING}, grain="hour"),
    "ds_country": plain("ds", "country", columns={"country": STRING}),
    "ds_bucket": plain("ds", "bucket[4]:id"),
    "two_date_keys": plain("signup_ds", "ds", columns={"signup_ds": STRING}, option="ds"),
    "column_added": evolved(lambda u: u.add_column("added", DOUBLE)),
    "column_renamed": evolved(lambda u: u.rename_column("label", "title")),
    "column_readded": evolved(lambda u: u.delete_column("label"), lambda u: u.add_column("label", STRING)),
    "int_to_long": evolved(lambda u: u.update_column("clicks", LONG)),
    "metrics_none": plain("ds", properties=NO_METRICS),
    "nested": plain("ds", columns=NESTED),
    "nan_floats": plain("ds", columns={"nan": t.FloatType(), "all_nan": DOUBLE}),
    "all_null_column": plain("ds", columns={"never_set": STRING}),
    "format_v1": plain("ds", properties={"format-version": "1"}),
    "empty_table": lambda c: c.create("ds"),
    "non_ascii_names": plain("ds", columns={"größe": INT, "城市": STRING, "prix en €": DOUBLE, "🙂": LONG}),
    "month_ts": plain("month:ts", **TIMESTAMP, grain="month"),
    "year_ts": plain("year:ts", **TIMESTAMP, grain="year"),
    "year_month_day": plain("year", "month", "day", columns=dict.fromkeys(["year", "month", "day"], INT)),
    "no_time_partition": plain("country", columns={"country": STRING}, grain="snapshot"),
    "time_column_outside_spec": plain(option="ds", undated_share=0.1),
    "undated_partitions": plain("ds", undated_share=0.1),
    "every_type": plain("ds", columns=EVERY_TYPE),
    "every_type_from_footers": plain("ds", columns=EVERY_TYPE, properties=NO_METRICS),
    **{build.__name__: build for build in SCRIPTED},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, build in CASES.items():
        case = Case(options.out_dir.resolve() / name, options.seed)
        case.root.mkdir(parents=True)
        build(case)
        if not (case.root / "expected").exists():
            case.expect()


if __name__ == "__main__":
    main()
