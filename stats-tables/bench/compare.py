"""Times featwatch beside its peers on one table of make_table.py or make_files.py, checking every answer.

Usage: compare.py peers TABLE_DIR FEATWATCH INFLATE CRATE_PEER JAVA_CLASSPATH
       compare.py own TABLE_DIR FEATWATCH INFLATE
       compare.py remote TABLE_DIR FEATWATCH NEAR_URL FAR_URL
       compare.py folder|delta TABLE_DIR FEATWATCH
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A command is repeated up to this often, as long as that takes less than this many seconds.
RUNS, PATIENCE = 7, 4.0


@dataclass
class Timing:
    seconds: float
    megabytes: float
    output: Any


def run(command: Sequence[str | Path]) -> Timing:
    """A whole process. Its peak memory comes from `time`, because a child's own would count this script's too."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as usage:
        started = time.perf_counter()
        done = subprocess.run(
            ["time", "-f%M", "-o", usage.name, *command], stdout=output, stderr=subprocess.PIPE, check=False
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{command} failed: {done.stderr.decode()}")
        output.seek(0)
        return Timing(seconds, int(usage.read()) / 1024, json.load(output))


def median(command: Sequence[str | Path], before: Callable[[], object] = lambda: None) -> Timing:
    timings: list[Timing] = []
    while len(timings) < RUNS and sum(timing.seconds for timing in timings) < PATIENCE:
        before()
        timings.append(run(command))
    seconds = statistics.median(timing.seconds for timing in timings)
    return Timing(seconds, max(timing.megabytes for timing in timings), timings[-1].output)


def report(name: str, timing: Timing, ours: Timing) -> None:
    ratio = timing.seconds / ours.seconds
    print(f"  {name:<44}{timing.seconds:8.3f} s {ratio:8.2f}x {timing.megabytes:7.0f} MB", flush=True)


def inspect(table: Path, featwatch: str, metadata: str | Path) -> Timing:
    timing = median([featwatch, "inspect", metadata, "--json"])
    partitions = timing.output["partitions"]
    found = [{key: partition[key] for key in ("ts", "rows", "nulls")} for partition in partitions]
    assert found == json.loads((table / "expected.json").read_text()), "featwatch's counts are wrong"
    assert all("min" in extent for partition in partitions for extent in partition["ranges"].values())
    return timing


def own(table: Path, featwatch: str, inflate: str) -> Timing:
    first, second = (table / f"table/metadata/v{version}.metadata.json" for version in (1, 2))
    ours = inspect(table, featwatch, first)
    report("featwatch inspect, with minima and maxima", ours, ours)
    report("inflating the manifests and nothing else", median([inflate, table / "table/metadata"]), ours)
    again = collect_twice(featwatch, first, lambda: second, ours)
    assert again["scan"]["manifests_read"] == 1
    return ours


def collect_twice(featwatch: str, first: Path, grow: Callable[[], Path], ours: Timing) -> Any:
    """Times a first collection, and one after `grow` has added a partition. Returns the latter's output."""
    with tempfile.TemporaryDirectory() as scratch:
        store, saved = Path(scratch, "store"), Path(scratch, "saved")
        collect = [featwatch, "--store", str(store), "--json", "collect"]

        def restore() -> None:
            shutil.rmtree(store, ignore_errors=True)
            shutil.copytree(saved, store)
            os.sync()

        run([featwatch, "--store", saved, "--json", "store", "set", "--retention", "400d"])
        full = median([*collect, first], restore)
        shutil.copytree(store, saved, dirs_exist_ok=True)
        again = median([*collect, grow()], restore)
        assert again.output["scan"]["incremental"] and len(again.output["periods"]["written"]) == 1
    report("featwatch collect", full, ours)
    report("  again, after one new partition (of collect)", again, full)
    return again.output


def peers(table: Path, featwatch: str, inflate: str, crate: str, classpath: str) -> None:
    ours, metadata = own(table, featwatch, inflate), str(table / "table/metadata/v1.metadata.json")
    python = [sys.executable, str(Path(__file__).with_name("peers.py"))]
    java = ["java", "-XX:+UseParallelGC", "-cp", classpath, "JavaPeer", metadata]
    commands = {
        "DuckDB": [*python, "duckdb", metadata],
        "Java, parallel and projected, warm": [*java, "tuned", "4"],
        "PyIceberg, a process per core": [*python, "pyiceberg", metadata],
        "iceberg crate": [crate, metadata],
        "Java as Chronon uses it": [*java, "plain", "1"],
        "Java as Chronon uses it, warm": [*java, "plain", "2"],
    }
    for name, command in commands.items():
        peer(name, command, ours, is_warm=name.endswith("warm"))


def peer(name: str, command: Sequence[str | Path], ours: Timing, is_warm: bool) -> None:
    """A warm peer is timed by its own clock, which leaves out its start."""
    timing = median(command)
    nulls = sum(sum(partition["nulls"].values()) for partition in ours.output["partitions"])
    assert timing.output["nulls"] == nulls, f"{name} is wrong"
    timing.seconds = timing.output["seconds"] if is_warm else timing.seconds
    report(name, timing, ours)


def files(table: Path, featwatch: str, kind: str, peers: dict[str, str], add: Callable[[Path, Path], object]) -> None:
    """`add` puts the files of a partition into a copy of the table."""
    ours = inspect(table, featwatch, table / kind)
    report("featwatch inspect, with minima and maxima", ours, ours)
    with tempfile.TemporaryDirectory(dir=table) as scratch:
        copy = Path(shutil.copytree(table / kind, Path(scratch, kind), copy_function=os.link))

        def grow() -> Path:
            add(table / "next", copy)
            return copy

        collect_twice(featwatch, copy, grow, ours)
    for name, choice in peers.items():
        peer(name, [sys.executable, Path(__file__).with_name("files_peers.py"), choice, table / kind], ours, True)


def folder(table: Path, featwatch: str) -> None:
    peers = {"DuckDB, grouped count": "duckdb", "DuckDB, parquet_metadata()": "duckdb-footers", "Polars": "polars"}
    files(table, featwatch, "folder", peers, lambda new, copy: shutil.copytree(new, copy, dirs_exist_ok=True))


def delta(table: Path, featwatch: str) -> None:
    import pyarrow.parquet as pq
    from deltalake import write_deltalake
    from pyarrow.dataset import partitioning

    def append(new: Path, copy: Path) -> None:
        # Without the scheme, PyArrow reads the partition's column as a dictionary, which deltalake cannot write.
        write_deltalake(copy, pq.read_table(new, partitioning=partitioning(flavor="hive")), mode="append")

    peers = {"DuckDB, grouped count": "duckdb-delta", "Polars": "polars-delta"}
    # The log has statistics of the first 32 columns only.
    if len(json.loads((table / "expected.json").read_text())[0]["nulls"]) <= 32:
        peers["deltalake, from the log"] = "deltalake"
    files(table, featwatch, "delta", peers, append)


def remote(table: Path, featwatch: str, near_url: str, far_url: str) -> None:
    """The table must be in the bucket `bench` of the server behind both URLs."""
    timings = []
    for name, url in {"featwatch inspect on S3": near_url, "  with 30 ms added to each request": far_url}.items():
        os.environ["AWS_ENDPOINT_URL_S3"] = url
        timings.append(inspect(table, featwatch, "s3://bench/table/metadata/v1.metadata.json"))
        report(name, timings[-1], timings[0])
    requests = sum(path.is_file() for path in table.glob("table/**/*"))
    print(f"  one request after another would wait {requests * 0.03:.0f} s")


if __name__ == "__main__":
    parts: dict[str, Callable[..., object]] = {part.__name__: part for part in (peers, own, remote, folder, delta)}
    parts[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
