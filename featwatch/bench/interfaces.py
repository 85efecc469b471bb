"""Times each job through each interface that has it, beside its peers. `cargo xtask bench interfaces` runs it.

Usage: interfaces.py DATA_DIR FEATWATCH LIBRARY_DRIVER CLASS_PATH
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from urllib.parse import quote

import peers

FEATURES = ["f4", "f11", "f17"]
EXPRESSION = "&".join(FEATURES)
INTERFACES = ("Library", "CLI", "HTTP", "JVM")

# Does a job on a store, and gives its milliseconds.
Timer = Callable[[Path], float]


def millis(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def median(timer: Callable[[], float]) -> float:
    """After a warm-up: five runs, or as many as fit in a second."""
    timer()
    times, started = [timer()], time.perf_counter()
    while len(times) < 5 or time.perf_counter() - started < 1:
        times.append(timer())
    return statistics.median(times)


@contextmanager
def driven(*command: str) -> Iterator[Callable[[str, str, Path], float]]:
    """A process that does a job for each line that it gets, and answers with the milliseconds."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def run(job: str, argument: str, store: Path) -> float:
            assert process.stdin and process.stdout
            print(job, store, argument, sep="\t", file=process.stdin)
            return float(process.stdout.readline())

        yield run


@contextmanager
def served(featwatch: str, store: Path) -> Iterator[Callable[[str], bytes]]:
    command = [featwatch, "--store", str(store), "--json", "serve", "--listen", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=store) as server:
        assert server.stdout
        connection = HTTPConnection(json.loads(server.stdout.readline())["url"].removeprefix("http://"))

        def get(path: str) -> bytes:
            connection.request("GET", f"/api/v1/{path}")
            response = connection.getresponse()
            assert response.status == 200, path
            return response.read()

        try:
            yield get
        finally:
            server.terminate()


def main() -> None:
    folder, featwatch, driver, class_path = sys.argv[1:]
    data, stack = Path(folder), ExitStack()
    scratch = Path(stack.enter_context(TemporaryDirectory()))

    def cli(args: list[str], store: Path) -> bytes:
        command = [featwatch, "--store", str(store), "--json", *args]
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=scratch, check=False)
        assert done.returncode == 0 or args[0] == "check" and done.returncode == 1, args
        return done.stdout

    def new_store() -> Path:
        store = Path(mkdtemp(dir=scratch))
        cli(["store", "info"], store)
        os.sync()
        return store

    collect, ingest = ["collect", folder, "--name", "t"], ["coverage", "ingest", folder, "--stream", "s"]
    query = ["coverage", "query", "--stream", "s", "--feature", EXPRESSION]
    table, stream = new_store(), new_store()
    cli(collect, table)
    cli(ingest, stream)
    truths = {
        "collect": sum(sum(day["nulls"].values()) for day in json.loads(cli(["show", "t"], table))["partitions"]),
        "query": sum(row["covered"] for row in json.loads(cli(query, stream))),
    }
    library = stack.enter_context(driven(driver))
    jvm = stack.enter_context(driven("java", "-cp", class_path, "Bench", "jobs"))

    def measure(job: str, argument: str, args: list[str], others: peers.Peers, store: Path | None, path: str) -> None:
        """Without a `store`, each run gets an empty one. `path` is the job's in the API, if it is there."""
        timers: dict[str, Timer] = {"Library": partial(library, job, argument)}
        timers["CLI"] = lambda store: millis(partial(cli, args, store))
        times: dict[str, Any] = dict.fromkeys(INTERFACES, "")
        if path and store:
            with served(featwatch, store) as get:
                times["HTTP"] = median(partial(millis, partial(get, path)))
        else:
            timers["JVM"] = partial(jvm, job, argument)
        for name, timer in timers.items():
            times[name] = median(partial(lambda timer: timer(store or new_store()), timer))
        for name, peer in others.items():
            assert peer() == truths.get(job), f"{name} and featwatch disagree"
        best, name = min((median(partial(millis, peer)), name) for name, peer in others.items())
        shown = [
            f"{took:,.{2 if took < 1 else 1 if took < 10 else 0}f}" if took else "" for took in [*times.values(), best]
        ]
        print(f"| {job} | {' | '.join(shown)} | {name} |", flush=True)

    with stack:
        print(f"| Job | {' | '.join(INTERFACES)} | Peer or limit | |\n|---|--:|--:|--:|--:|--:|---|")
        measure("collect", folder, collect, peers.collect(data), None, "")
        measure("profile", folder, [*collect, "--profile"], peers.profile(data), None, "")
        measure("ingest", folder, ingest, peers.ingest(data, scratch), None, "")
        coverage = f"streams/s/coverage?feature={quote(EXPRESSION)}"
        measure("query", EXPRESSION, query, peers.query(data, FEATURES), stream, coverage)
        counts, all_cells = peers.cells(table, "NULL_COUNTS"), peers.cells(table, "NULL_COUNTS", "FW_RANGES")
        measure("get", "t", ["kv", "get", "t_BATCH", "t#NULL_COUNTS"], counts, table, "")
        measure("show", "t", ["show", "t"], all_cells, table, "tables/t/stats")
        measure("check", "t", ["check", "--dry-run", "t"], counts, table, "check?name=t")


if __name__ == "__main__":
    main()
