"""Sums a table's rows and null counts per partition with DuckDB or PyIceberg, from its manifests alone.

Usage: peers.py duckdb|pyiceberg METADATA_JSON
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

SUMS = """
    SELECT ds, entry.key, sum(records), sum(entry.value)
    FROM (SELECT data_file.partition.ds AS ds, data_file.record_count AS records,
                 unnest(map_entries(data_file.null_value_counts)) AS entry
          FROM read_avro(?) WHERE status <> 2)
    GROUP BY ALL
"""


def with_duckdb(metadata: str) -> int:
    from importlib.resources import files

    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.load_extension(str(next(Path(str(files("duckdb_extension_avro"))).rglob("*.duckdb_extension"))))
    listing = json.loads(Path(metadata).read_text())["snapshots"][-1]["manifest-list"].removeprefix("file://")
    manifests = db.execute("SELECT manifest_path FROM read_avro(?)", [listing]).fetchall()
    sums = db.execute(SUMS, [[path.removeprefix("file://") for (path,) in manifests]]).fetchall()
    return sum(row[3] for row in sums)


def sum_manifests(manifests: list[Any]) -> int:
    from pyiceberg.io.pyarrow import PyArrowFileIO

    io = PyArrowFileIO()
    rows = Counter[str]()
    nulls = defaultdict[str, Counter[int]](Counter)
    for manifest in manifests:
        for entry in manifest.fetch_manifest_entry(io):
            rows[entry.data_file.partition[0]] += entry.data_file.record_count
            nulls[entry.data_file.partition[0]].update(entry.data_file.null_value_counts)
    return sum(counts.total() for counts in nulls.values())


def with_pyiceberg(metadata: str) -> int:
    """One process per core, because its reader holds the interpreter's lock."""
    import multiprocessing

    from pyiceberg.table import StaticTable

    table = StaticTable.from_metadata(metadata)
    cores = multiprocessing.cpu_count()
    manifests = table.snapshots()[-1].manifests(table.io)
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        return sum(pool.map(sum_manifests, [manifests[core::cores] for core in range(cores)]))


if __name__ == "__main__":
    print(json.dumps({"nulls": {"duckdb": with_duckdb, "pyiceberg": with_pyiceberg}[sys.argv[1]](sys.argv[2])}))
