"""Times featwatch beside its peers on one table of make_table.py, checking every answer.

Usage: compare.py peers TABLE_DIR FEATWATCH INFLATE CRATE_PEER JAVA_CLASSPATH
       compare.py own TABLE_DIR FEATWATCH INFLATE
       compare.py remote TABLE_DIR FEATWATCH NEAR_URL FAR_URL
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.shared.processes import Command, Run, median_run, python
from benchmarks.shared.results import print_run, print_runs_header
from benchmarks.tables.measure import collect_twice, inspect, peer


def own(table: Path, featwatch: str, inflate: str) -> Run:
    first, second = (table / f"table/metadata/v{version}.metadata.json" for version in (1, 2))
    ours = inspect(table, featwatch, first)
    print_run("featwatch inspect, with minima and maxima", ours, ours)
    print_run("Inflating the manifests and nothing else", median_run([inflate, table / "table/metadata"]), ours)
    again = collect_twice(featwatch, first, lambda: second, ours)
    assert again["scan"]["manifests_read"] == 1
    return ours


def peers(table: Path, featwatch: str, inflate: str, crate: str, classpath: str) -> None:
    ours = own(table, featwatch, inflate)
    metadata = str(table / "table/metadata/v1.metadata.json")
    java = ["java", "-XX:+UseParallelGC", "-cp", classpath, "JavaPeer", metadata]
    commands: dict[str, Command] = {
        "DuckDB": python("tables.peers", "duckdb", metadata),
        "Java, parallel and projected, warm": [*java, "tuned", "4"],
        "PyIceberg, a process per core": python("tables.peers", "pyiceberg", metadata),
        "iceberg crate": [crate, metadata],
        "Java as Chronon uses it": [*java, "plain", "1"],
        "Java as Chronon uses it, warm": [*java, "plain", "2"],
    }
    for name, command in commands.items():
        peer(name, command, ours, is_warm=name.endswith("warm"))


def remote(table: Path, featwatch: str, near_url: str, far_url: str) -> None:
    """The table must be in the bucket `bench` of the server behind both URLs."""
    runs = []
    for name, url in {"featwatch inspect on S3": near_url, "With 30 ms added to each request": far_url}.items():
        os.environ["AWS_ENDPOINT_URL_S3"] = url
        runs.append(inspect(table, featwatch, "s3://bench/table/metadata/v1.metadata.json"))
        print_run(name, runs[-1], runs[0])
    requests = sum(path.is_file() for path in table.glob("table/**/*"))
    print(f"\nOne request after another would wait {requests * 0.03:.0f} s.")


if __name__ == "__main__":
    parts: dict[str, Callable[..., object]] = {"peers": peers, "own": own, "remote": remote}
    print_runs_header()
    parts[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
