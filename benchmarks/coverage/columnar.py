"""DuckDB, ClickHouse and Polars, each in its best set-up for coverage: one presence flag per feature, no values."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from chdb.session import Session

from benchmarks.coverage.inputs import Cell
from benchmarks.coverage.make_samples import HOUR_MS
from benchmarks.coverage.questions import Answer, experiment_hours, features_of

Ask = Callable[[Sequence[str]], Answer]


def as_answer(rows: Iterable[Sequence[Any]], expressions: Sequence[str]) -> Answer:
    """Each row has an experiment, an hour, a label, and a count per expression."""
    answer: Answer = {}
    for experiment, hour, label, *counts in rows:
        for expression, count in zip(expressions, counts, strict=True):
            covered, positive, negative = answer.get((experiment, hour, expression), (0, 0, 0))
            sums = (covered + count, positive + count * (label == 1), negative + count * (label == 0))
            answer[experiment, hour, expression] = sums
    return answer


def counts_sql(expressions: Sequence[str]) -> str:
    """A single expression is a filter, which spares the grouping most rows."""
    tests = [expression.replace("&", " AND ") for expression in expressions]
    sums = ", ".join(f"sum(({test})::TINYINT)" for test in tests)
    counts = f"count(*) FROM flags WHERE {tests[0]}" if len(tests) == 1 else f"{sums} FROM flags"
    return f"SELECT experiment, hour, label, {counts} GROUP BY 1, 2, 3"


def value_type(name: str, types: Sequence[Any]) -> Any:
    """The type that make_samples gives a feature, out of an integer, a float and a string type."""
    return types[int(name[1:]) % 3]


def flags_sql(names: Sequence[str]) -> str:
    flags = ", ".join(f"{name} IS NOT NULL AS {name}" for name in names)
    return f"SELECT experiment, ts - ts % {HOUR_MS} AS hour, label, {flags}"


def duckdb_ingest(source: Path, names: Sequence[str], out: Path) -> None:
    types = ", ".join(f"{name}: '{value_type(name, ['INTEGER', 'DOUBLE', 'VARCHAR'])}'" for name in names)
    columns = f"{{ts: 'BIGINT', experiment: 'VARCHAR', label: 'TINYINT', {types}}}"
    lines = f"read_json('{source}', format='newline_delimited', columns={columns})"
    with duckdb.connect(out, config={"preserve_insertion_order": False}) as db:
        db.execute("SET enable_progress_bar = false")
        table = lines if source.suffix == ".jsonl" else f"read_parquet('{source}')"
        db.execute(f"CREATE TABLE flags AS {flags_sql(names)} FROM {table}")


def duckdb_ask(db: duckdb.DuckDBPyConnection) -> Ask:
    db.execute("SET enable_progress_bar = false")
    return lambda expressions: as_answer(db.execute(counts_sql(expressions)).fetchall(), expressions)


def duckdb_command(file: Path) -> Ask:
    """Runs DuckDB's own binary, without the Python launcher that the package puts on the path."""
    command = [str(resources.files("duckdb_cli") / "duckdb"), "-readonly", "-json", str(file)]

    def ask(expressions: Sequence[str]) -> Answer:
        output = subprocess.run([*command, counts_sql(expressions)], stdout=subprocess.PIPE, check=True).stdout
        return as_answer((list(row.values()) for row in json.loads(output or "[]")), expressions)

    return ask


def clickhouse_table(db: Session, names: Sequence[str]) -> None:
    flags = ", ".join(f"{name} Bool" for name in names)
    # Labels without a value become 2, which spares the column a null map.
    columns = f"experiment LowCardinality(String), hour Int64, label Int8 DEFAULT 2, {flags}"
    db.query("SET max_query_size = 10000000, max_ast_elements = 1000000, max_threads = 0")
    db.query(f"CREATE TABLE flags ({columns}) ENGINE = MergeTree ORDER BY (experiment, hour)")


def clickhouse_ingest(source: Path, names: Sequence[str], out: Path) -> None:
    types = ", ".join(f"{name} Nullable({value_type(name, ['Int32', 'Float64', 'String'])})" for name in names)
    form = "JSONEachRow" if source.suffix == ".jsonl" else "Parquet"
    table = f"file('{source}', {form}, 'ts Int64, experiment String, label Nullable(Int8), {types}')"
    with Session(str(out)) as db:
        clickhouse_table(db, names)
        db.query(f"INSERT INTO flags {flags_sql(names)} FROM {table} SETTINGS prefer_column_name_to_alias = 1")


def clickhouse_ask(db: Session) -> Ask:
    def ask(expressions: Sequence[str]) -> Answer:
        settings = "SETTINGS use_query_cache = 0, use_query_condition_cache = 0"
        table = db.query(f"{counts_sql(expressions)} {settings}", "ArrowTable")
        return as_answer(zip(*(column.to_pylist() for column in table.columns), strict=True), expressions)

    return ask


def polars_ingest(source: Path, names: Sequence[str], out: Path) -> None:
    schema: dict[str, Any] = {"ts": pl.Int64, "experiment": pl.String, "label": pl.Int8}
    schema |= {name: value_type(name, [pl.Int32, pl.Float64, pl.String]) for name in names}
    scan = pl.scan_ndjson(source, schema=schema) if source.suffix == ".jsonl" else pl.scan_parquet(source)
    hour = (pl.col("ts") - pl.col("ts") % HOUR_MS).alias("hour")
    scan.select("experiment", hour, "label", pl.col(list(names)).is_not_null()).sink_parquet(out)


def polars_ask(frame: pl.DataFrame) -> Ask:
    def ask(expressions: Sequence[str]) -> Answer:
        hits = [pl.all_horizontal(expression.split("&")) for expression in expressions]
        rows = frame.lazy().filter(hits[0]) if len(hits) == 1 else frame.lazy()
        sums = [pl.len()] if len(hits) == 1 else [hit.sum().alias(str(index)) for index, hit in enumerate(hits)]
        return as_answer(rows.group_by("experiment", "hour", "label").agg(sums).collect().rows(), expressions)

    return ask


def write_copies(cell: Cell, expressions: Sequence[str], hours: int, path: Path) -> None:
    """The queried flags alone, for every experiment-hour. A column store would read no others."""
    flags = {"label": cell.labels.astype(np.int8)} | {name: cell.has(name) for name in features_of(expressions)}
    records = len(cell.labels)

    def table(experiment: str, hour: int) -> pa.Table:
        return pa.table({"experiment": pa.repeat(experiment, records), "hour": pa.repeat(hour, records)} | flags)

    with pq.ParquetWriter(path, table("", 0).schema) as writer:
        for experiment, hour in sorted(experiment_hours(hours)):
            writer.write_table(table(experiment, hour))


def duckdb_load(flags: Path, out: Path) -> None:
    with duckdb.connect(out) as db:
        db.execute(f"SET enable_progress_bar = false; CREATE TABLE flags AS FROM '{flags}'")


def clickhouse_load(flags: Path, out: Path) -> None:
    with Session(str(out)) as db:
        clickhouse_table(db, pq.read_schema(flags).names[3:])
        db.query(f"INSERT INTO flags SELECT * FROM file('{flags}', Parquet)")


def polars_load(flags: Path) -> pl.DataFrame:
    return pl.scan_parquet(flags).with_columns(pl.col("experiment").cast(pl.Categorical)).collect(engine="streaming")


INGESTS = {"DuckDB": duckdb_ingest, "ClickHouse": clickhouse_ingest, "Polars": polars_ingest}
