"""Times featwatch beside its peers on one table of make_table.py, checking every answer.

Usage: compare.py peers TABLE_DIR FEATWATCH INFLATE CRATE_PEER JAVA_CLASSPATH
       compare.py own TABLE_DIR FEATWATCH INFLATE
       compare.py remote TABLE_DIR FEATWATCH S3_URL NEAR_URL FAR_URL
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
from concurrent.futures import ThreadPoolExecutor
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
        again = median([*collect, second], restore)
        assert (again.output["scan"]["manifests_read"], len(again.output["periods"]["written"])) == (1, 1)
    report("featwatch collect", full, ours)
    report("  again, after one new partition (of collect)", again, full)
    return ours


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
        timing = median(command)
        nulls = sum(sum(partition["nulls"].values()) for partition in ours.output["partitions"])
        assert timing.output["nulls"] == nulls, f"{name} is wrong"
        timing.seconds = timing.output["seconds"] if name.endswith("warm") else timing.seconds
        report(name, timing, ours)


def remote(table: Path, featwatch: str, s3_url: str, near_url: str, far_url: str) -> None:
    import boto3

    s3, files = boto3.client("s3", endpoint_url=s3_url), [path for path in table.glob("table/**/*") if path.is_file()]
    s3.create_bucket(Bucket="bench")

    def upload(file: Path) -> None:
        s3.put_object(Bucket="bench", Key=str(file.relative_to(table)), Body=file.read_bytes())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(upload, files))
    timings = []
    for name, url in {"featwatch inspect on S3": near_url, "  with 30 ms added to each request": far_url}.items():
        os.environ["AWS_ENDPOINT_URL_S3"] = url
        timings.append(inspect(table, featwatch, "s3://bench/table/metadata/v1.metadata.json"))
        report(name, timings[-1], timings[0])
    print(f"  one request after another would wait {len(files) * 0.03:.0f} s")


if __name__ == "__main__":
    parts: dict[str, Callable[..., object]] = {"peers": peers, "own": own, "remote": remote}
    parts[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
