"""The commands of each job. A job is given its input, and a scratch folder in which its steps will run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.coverage.inputs import MILLION, DataFolder
from benchmarks.coverage.questions import SINGLES, TRIPLES
from benchmarks.shared.steps import EXPRESSION, STREAM, Step, many_tables

Job = Callable[[Path, Path], list[Step]]


def iceberg(table: Path, _scratch: Path) -> list[Step]:
    first, second = (str(table / f"table/metadata/v{version}.metadata.json") for version in (1, 2))
    return [
        Step("inspect", ["inspect", first]),
        Step("collect", ["collect", first]),
        Step("collect one new partition", ["collect", second]),
    ]


def files(kind: str, tables: Path, _scratch: Path) -> list[Step]:
    table = str(tables / kind)
    return [
        Step("inspect", ["inspect", table]),
        Step("collect", ["collect", table]),
        Step("collect again", ["collect", table]),
    ]


def profiles(table: Path, _scratch: Path) -> list[Step]:
    collect = ["collect", str(table), "--profile"]
    return [Step("collect --profile", collect), Step("collect --profile again", collect)]


def ingest(records: int, suffix: str, folder: Path, _scratch: Path) -> list[Step]:
    samples = DataFolder(folder).samples("grouped", records, suffix)
    return [Step("ingest", ["coverage", "ingest", str(samples), *STREAM])]


def query(folder: Path, _scratch: Path) -> list[Step]:
    """Its ingest is of features that go missing independently, which are the most work to query."""
    samples = DataFolder(folder).samples("independent", 2 * MILLION, ".parquet")
    ask = ["coverage", "query", *STREAM, "--no-cache", "--feature"]
    return [
        Step("ingest", ["coverage", "ingest", str(samples), *STREAM]),
        Step("ten single features", [*ask, *SINGLES]),
        Step("three combinations", [*ask, *TRIPLES]),
        Step("features", ["coverage", "features", *STREAM]),
    ]


def interfaces(samples: Path, _scratch: Path) -> list[Step]:
    collect = ["collect", str(samples), "--name", "t"]
    return [
        Step("collect", collect),
        Step("get", ["kv", "get", "t_BATCH", "t#NULL_COUNTS"]),
        Step("show", ["show", "t"]),
        Step("check", ["check", "--dry-run", "t"]),
        Step("collect --profile", [*collect, "--profile"]),
        Step("check, with drift", ["check", "--dry-run", "t"]),
        Step("ingest", ["coverage", "ingest", str(samples), *STREAM]),
        Step("query", ["coverage", "query", *STREAM, "--no-cache", "--feature", EXPRESSION]),
    ]


JOBS: dict[str, Job] = {
    "iceberg": iceberg,
    "iceberg-wide": iceberg,
    "folder": partial(files, "folder"),
    "delta": partial(files, "delta"),
    "profiles-small": profiles,
    "profiles-dictionaries": profiles,
    "ingest-json": partial(ingest, MILLION // 2, ".jsonl"),
    "ingest-csv": partial(ingest, MILLION // 2, ".csv"),
    "ingest-parquet": partial(ingest, 2 * MILLION, ".parquet"),
    "query": query,
    "many-tables": partial(many_tables, 300),
    "interfaces-small": interfaces,
    "interfaces-large": interfaces,
}
